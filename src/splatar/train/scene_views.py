"""The pictures that the background is trained on, and what is learnt about each: its exposure and its camera."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from splatar.geometry.cameras import Camera
from splatar.geometry.rotations import rotation_matrices
from splatar.perceive.plate import clear_of_person
from splatar.train.targets import Target

_CAMERA_STEP, _EXPOSURE_STEP = 0.1, 0.004  # pixels, and the logarithm of a gain
_MEMORY = 0.8  # of the gradients' mean square, from one visit of a view to the next


def background_target(image: np.ndarray, mask: np.ndarray, camera: Camera, max_side: int) -> Target:
    """A whole frame, scaled down, in which the person and a margin round them count as hidden."""
    factor = min(1, max_side / max(camera.width, camera.height))
    size = max(round(factor * camera.width), 1), max(round(factor * camera.height), 1)
    image, mask = (cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for layer in (image, mask))
    pixels, hidden = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), np.flatnonzero(~clear_of_person(mask))
    return Target(torch.from_numpy(pixels), camera.resized(*size), torch.from_numpy(hidden))


def clear_pixels(target: Target) -> Tensor:
    """(H, W) bool."""
    clear = torch.ones_like(target.pixels[..., 0], dtype=torch.bool)
    clear.view(-1)[target.occluded] = False
    return clear


class ViewCorrections:
    """Nine values for each view: a turn and a shift of its camera, in pixels, and the logarithms of its three gains.

    A view comes up a few dozen times at most, so each takes steps of a set length, as RMSProp does.
    """

    def __init__(self, cameras: list[Camera], distance: float, *, move_cameras: bool) -> None:
        """`distance` is the background's, in metres."""
        like = cameras[0].K
        self.cameras, self.distance, self.move_cameras = cameras, distance, move_cameras
        self.steps = like.new_tensor([_CAMERA_STEP] * 6 + [_EXPOSURE_STEP] * 3)
        self.state = {name: like.new_zeros(len(cameras), 9) for name in ("values", "squares", "weights")}

    def camera(self, row: int, values: Tensor) -> Camera:
        camera = self.cameras[row]
        if not self.move_cameras:
            return camera
        turn, shift = (values[:6] / camera.K[0, 0]).split(3)
        motion = torch.cat([rotation_matrices(turn), self.distance * shift[:, None]], 1)
        return replace(camera, viewmat=torch.cat([motion @ camera.viewmat, camera.viewmat[3:]]))

    def update(self, row: int, gradient: Tensor, rate: Tensor) -> None:
        values, squares, weights = self.state["values"], self.state["squares"][row], self.state["weights"][row]
        squares.lerp_(gradient.square(), 1 - _MEMORY)
        weights.lerp_(torch.ones_like(weights), 1 - _MEMORY)
        values[row] -= rate * self.steps * gradient / ((squares / weights).sqrt() + 1e-12)
        values -= values.mean(0)  # or the whole scene would drift away from the views that are not trained on
