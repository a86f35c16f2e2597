"""Drawn people with their true landmarks and masks, in place of the detector."""

from dataclasses import dataclass

import cv2
import numpy as np

from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.images import write_image
from splatar.formats.landmarks import LANDMARK
from splatar.perceive.people.crowd import Sighting, backdrop, sketch
from splatar.perceive.people.looks import describe

WIDTH, HEIGHT, FPS = 320, 200, 4
RED, BLUE, YELLOW, SKIN, GREY = (190, 40, 40), (40, 60, 170), (220, 200, 40), (215, 160, 130), (70, 70, 70)
JOINTS = {"ear": (0.08, -0.68), "shoulder": (0.19, -0.5), "elbow": (0.27, -0.24), "wrist": (0.32, 0)}
JOINTS |= {"index": (0.33, 0.08), "hip": (0.1, 0), "knee": (0.12, 0.42), "ankle": (0.13, 0.82)}
JOINTS |= {"foot_index": (0.14, 0.86)}


def room(seed=0):
    tiles = np.random.default_rng(seed).integers(90, 220, (5, 8, 3), np.uint8)
    return cv2.resize(tiles, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)


@dataclass(frozen=True)
class Extra:
    degrees: float = 0
    x: float = 0.5  # of the width
    scale: float = 105  # pixels a metre
    front: tuple = RED
    back: tuple | None = None
    legs: tuple = GREY
    noticed: bool = True  # by the detector
    merged: bool = False  # into the first person's mask

    def landmarks(self):
        guesses, angle = np.zeros((len(LANDMARK), 3), np.float32), np.radians(self.degrees)
        for name, (x, y) in JOINTS.items():
            for side, across in (("left", x), ("right", -x)):
                guesses[LANDMARK[f"{side}_{name}"]] = across * np.cos(angle), y, across * np.sin(angle)
        return guesses[:, :2] * self.scale + (self.x * WIDTH, 0.45 * HEIGHT), guesses

    def drawn(self):
        """(H, W, 4). The back's colour spreads over the top as they turn away."""
        picture, points = np.zeros((HEIGHT, WIDTH, 4), np.uint8), self.landmarks()[0]

        def stroke(names, metres, colour):
            chain = np.int32([points[[LANDMARK[each] for each in name.split()]].mean(0) for name in names])
            cv2.polylines(picture, [chain], False, (*colour, 255), round(metres * self.scale))

        for side in ("left", "right"):
            stroke([f"{side}_{name}" for name in ("hip", "knee", "ankle")], 0.15, self.legs)
            stroke([f"{side}_{name}" for name in ("shoulder", "elbow", "wrist")], 0.09, self.front)
        stroke(["left_shoulder right_shoulder", "left_hip right_hip"], 0.36, self.front)
        if self.back:
            turned = np.arange(WIDTH) % 16 < 8 * (1 - np.cos(np.radians(self.degrees)))
            picture[(picture == (*self.front, 255)).all(-1) & turned, :3] = self.back
        stroke(["left_ear right_ear"] * 2, 0.22, SKIN)
        return picture


def turning(count=24, **options):
    return [Extra(degrees, **options) for degrees in np.linspace(0, 360, count)]


class Film:
    """`scenes` has the people in each view, from the back to the front."""

    def __init__(self, scenes, rooms=None, held_out=(), cameras=("video",), grade=lambda image: image, desk=HEIGHT):
        self.scenes, self.grade, self.rooms = scenes, grade, rooms or [room()] * len(scenes)
        self.desk = desk  # the row at which it starts
        places = [divmod(row, len(cameras)) for row in range(len(scenes))]
        views = tuple(
            View(image=f"{row:06}.jpg", frame=frame, camera=cameras[camera], held_out=frame in held_out)
            for row, (frame, camera) in enumerate(places)
        )
        self.capture = Capture(fps=FPS, frame_count=len(views), width=WIDTH, height=HEIGHT, views=views)

    def shoot(self, row):
        """The picture, and the mask that the detector would give each person."""
        image, masks = self.rooms[row].copy(), []
        for extra in self.scenes[row]:
            layer = extra.drawn()
            cv2.copyTo(layer[..., :3].copy(), layer[..., 3].copy(), image)
            masks = [mask & ~layer[..., 3] for mask in masks] + [layer[..., 3].copy()]
        for layer in (image, *masks):
            layer[self.desk :] = 0
        merged = [mask for mask, extra in zip(masks, self.scenes[row], strict=True) if extra.merged]
        return self.grade(image), [np.maximum.reduce([mask, *merged]) for mask in masks]

    def sightings(self, folder):
        found = []
        for row, extras in enumerate(self.scenes):
            image, masks = self.shoot(row)
            seen = [(extra, mask) for extra, mask in zip(extras, masks, strict=True) if extra.noticed]
            for number, (extra, mask) in enumerate(seen):
                points, guesses = extra.landmarks()
                if look := describe(image, mask, points, guesses):
                    write_image(path := folder / f"{row}-{number}.png", mask)
                    behind = backdrop(image, sketch(np.maximum.reduce([mask for _, mask in seen])))
                    found.append(Sighting(row, points, guesses.any(1).astype(np.float32), guesses, path, look, behind))
        return found

    def save(self, frames):
        self.capture.save(frames / CAPTURE_FILE)
        for row, view in enumerate(self.capture.views):
            write_image(frames / view.image, self.shoot(row)[0])
