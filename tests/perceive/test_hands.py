"""Hands go to the right wrists, once each."""

from dataclasses import replace

import numpy as np

from splatar.formats.landmarks import LANDMARK
from splatar.perceive.hands import Hand, assign_hands, recover_pressed_hand, separate_hands

VISIBLE = np.ones(33)


def hand(x, leftness, presence=0.95):
    """An upright hand with its wrist at (x, 200) and a palm of 36 pixels."""
    index = np.arange(21)
    return Hand(np.column_stack([x + 3 * (index % 3), 200 - 4 * index, 0 * index]).astype(float), presence, leftness)


def body(left_x, right_x):
    points = np.zeros((33, 2))
    for side, x in (("left", left_x), ("right", right_x)):
        points[[LANDMARK[f"{side}_{name}"] for name in ("wrist", "index", "pinky")]] = (x, 200), (x, 170), (x, 170)
    return points


def places(hands):
    return {side: found.points[0, 0] for side, (found, _) in hands.items()}


def test_the_nearer_wrist_decides_when_they_are_apart():
    found = [hand(100, leftness=0.9), hand(300, leftness=0.1)]
    assert places(assign_hands(found, body(300, 100), VISIBLE)) == {"left": 300, "right": 100}


def test_the_look_decides_when_the_wrists_are_close():
    found = [hand(190, leftness=0.97), hand(210, leftness=0.03)]
    assert places(assign_hands(found, body(205, 195), VISIBLE)) == {"left": 190, "right": 210}


def test_one_hand_found_twice_counts_once():
    found = [hand(200, leftness=0.97), hand(202, leftness=0.1)]
    assert places(assign_hands(found, body(205, 195), VISIBLE)) == {"left": 200}


def test_doubtful_stray_and_hidden_hands_are_dropped():
    assert not assign_hands([hand(300, 0.9, presence=0.3)], body(300, 100), VISIBLE)
    assert not assign_hands([hand(400, 0.9)], body(300, 100), VISIBLE)
    assert not assign_hands([hand(300, 0.9)], body(300, 100), 0.2 * VISIBLE)


def test_a_touching_hand_is_sought_with_the_other_painted_out():
    image, hands = np.full((300, 400, 3), 255, np.uint8), {"left": (hand(220, 0.95), 0.9)}

    def find(shown, centre, up, side):
        return hand(180, 0.05) if shown[160, 223, 0] < 255 and abs(centre[0] - 180) < 10 and up[1] < 0 else None

    assert places(separate_hands(image, hands, body(220, 180), VISIBLE, find)) == {"left": 220, "right": 180}
    assert separate_hands(image, hands, body(220, 50), VISIBLE, find) is hands
    assert (image == 255).all()


def test_a_pressed_hand_is_believed_only_if_the_mirror_image_agrees():
    image, hands = np.full((300, 400, 3), 255, np.uint8), {"left": (hand(220, 0.95), 0.9)}

    def search(mirrored_x, right_wrist=200):
        def find(shown, centre, up, side):
            row = shown[160, :, 0] == 255
            if row[200] and not row[235]:
                return hand(200, 0.5, presence=0.1)
            assert row[399 - 200] and not row[399 - 235]
            return replace(found := hand(mirrored_x, 0.5, presence=0.1), points=found.points * (-1, 1, 1) + (400, 0, 0))

        return recover_pressed_hand(image, hands, body(220, right_wrist), VISIBLE, find)

    assert places(search(202)) == {"left": 220, "right": 201}
    assert search(202)["right"][1] > search(206)["right"][1] > 0
    assert search(185) is None
    assert search(202, right_wrist=50) is None
    assert (image == 255).all()
