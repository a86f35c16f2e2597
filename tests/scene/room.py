"""A small filmed world: the demo's room, and a red post that stands for the person."""

from functools import cache

import cv2
import numpy as np
import torch

from splatar.capture.footage import Footage
from splatar.demo.person import downsampled
from splatar.demo.room import render_room
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.images import write_image
from splatar.formats.landmarks import LANDMARK_NAMES
from splatar.formats.observations import OBSERVATIONS_FILE, Observations

RED = (255, 0, 0)


def empty_room(camera):
    image = downsampled(render_room(camera.resized(2 * camera.width, 2 * camera.height))[0])
    return (255 * image).round().clamp(0, 255).byte().contiguous().numpy()


@cache
def _noise(seed):
    tiles = np.random.default_rng(seed).integers(20, 235, (64, 64, 3), np.uint8)
    return cv2.resize(tiles, (512, 512), interpolation=cv2.INTER_CUBIC)


def speckled_corner(camera):
    """A floor and a wall with features all over them, which COLMAP needs at this size."""
    image = np.zeros((camera.height, camera.width, 3), np.uint8)
    texture = np.float32([[0, 0], [512, 0], [512, 512], [0, 512]]) - 0.5
    wall = [[-3, 0, -1.5], [3, 0, -1.5], [3, 4, -1.5], [-3, 4, -1.5]]
    floor = [[-3, 0, -1.5], [3, 0, -1.5], [1.5, 0, 1.2], [-1.5, 0, 1.2]]
    for seed, corners in enumerate((wall, floor)):
        warp = cv2.getPerspectiveTransform(texture, camera.project(torch.tensor(corners)).numpy() - 0.5)
        cv2.warpPerspective(_noise(seed), warp, image.shape[1::-1], image, borderMode=cv2.BORDER_TRANSPARENT)
    return image


def post(camera, x=0.0):
    """(H, W) uint8."""
    foot, head = camera.project(torch.tensor([[x, 0.1, 0], [x, 1.6, 0]])).round().int().tolist()
    return cv2.line(np.zeros((camera.height, camera.width), np.uint8), foot, head, 255, camera.width // 8)


def film(folder, cameras, background, held_out=(), places=None):
    """Write a capture, whose masks lie beside its frames."""
    views = [View(image=f"{row:06d}.jpg", frame=row, held_out=row in held_out) for row in range(len(cameras))]
    size = {"width": cameras[0].width, "height": cameras[0].height}
    Capture(fps=5, frame_count=len(views), views=views, **size).save(folder / CAPTURE_FILE)
    for view, camera, x in zip(views, cameras, places or [0.0] * len(views), strict=True):
        mask = post(camera, x)
        write_image(folder / view.image, np.where(mask[..., None], np.uint8(RED), background(camera)))
        write_image(folder / view.png_name, mask)
    shapes = [(len(views), len(LANDMARK_NAMES), *last) for last in ((2,), (), (3,))]
    Observations(*map(np.zeros, shapes), np.ones(len(views), bool)).save(folder / OBSERVATIONS_FILE)
    return Footage.load(folder, folder, folder)
