"""A mask is mended where the background contradicts it, and nowhere else."""

import cv2
import numpy as np

from splatar.train.recut import recut_mask

BEHIND = cv2.resize(np.random.default_rng(0).integers(120, 160, (20, 20, 3), np.uint8), (300, 300))
PERSON = cv2.rectangle(np.zeros((300, 300), np.uint8), (100, 30), (200, 270), 255, -1)
PHOTO = np.where(PERSON[..., None], np.uint8([200, 30, 40]), BEHIND)


def iou(mask):
    return ((mask > 127) & (PERSON > 0)).sum() / ((mask > 127) | (PERSON > 0)).sum()


def test_a_bite_is_filled_and_a_bulge_removed():
    mask = PERSON.copy()
    mask[60:120, 100:115], mask[150:220, 200:220] = 0, 255
    assert iou(mask) < 0.92 and iou(recut_mask(PHOTO, mask, BEHIND, PERSON)) > 0.99


def test_a_bite_is_filled_even_if_the_avatar_has_learnt_it():
    mask = PERSON.copy()
    mask[60:200, 100:106] = 0
    assert iou(mask) < 0.97 and iou(recut_mask(PHOTO, mask, BEHIND, mask)) > 0.99


def test_a_ball_a_shadow_and_camouflage_change_nothing():
    photo = PHOTO.copy()
    photo[100:160, 201:260], photo[200:260, 94:100] = (240, 140, 0), 0.6 * BEHIND[200:260, 94:100]
    photo[50:60] = BEHIND[50:60]
    assert np.array_equal(recut_mask(photo, PERSON, BEHIND, PERSON), PERSON)


def test_a_misplaced_avatar_changes_nothing():
    assert np.array_equal(recut_mask(PHOTO, PERSON, BEHIND, np.roll(PERSON, 12, 1)), PERSON)
