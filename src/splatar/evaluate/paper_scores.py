"""ExAvatar's own ways of scoring a picture: its Tables 1 to 3, and 5."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.evaluate.metrics import psnr, ssim
from splatar.evaluate.scores import Values
from splatar.evaluate.sheet import over_white
from splatar.geometry.cameras import Camera
from splatar.render.triangles import rasterize_triangles
from splatar.settings.sections import EvalSettings
from splatar.train.lpips import Lpips

Crop = tuple[slice, slice]

_SOLID = 0.9  # above this alpha, the paper takes a pixel from the avatar alone
_SSIM_REACH = 10  # pixels: a window's radius, and as much again for what is reflected at a crop's border
_FACE_MARGIN, _FACE_SIDE = 0.1, 512  # of the face's size; pixels of the render that counts its triangles
_FACE_SHOWN = 0.4  # of its triangles
_SMALLEST_CROP = 32  # pixels: AlexNet pools anything smaller away


@dataclass(frozen=True)
class Judge:
    """Scores pairs of (H, W, 3) uint8 pictures as torchmetrics does."""

    perceptual: dict[str, Lpips]  # by the name of its score
    device: torch.device

    @staticmethod
    def of(eval: EvalSettings, device: torch.device) -> "Judge":
        return Judge({name: network.to(device) for name, network in perceptual_networks(eval).items()}, device)

    def whole(self, render: np.ndarray, photo: np.ndarray) -> Values:
        # Where the two agree, the error is zero and SSIM is one, so only the rest is computed.
        left, top, width, height = cv2.boundingRect((render != photo).any(-1).view(np.uint8))
        box = _widened(left, top, width, height, _SSIM_REACH)
        first, second = render[box] / np.float32(255), photo[box] / np.float32(255)
        share = first.size / render.size
        return {
            "psnr": psnr(first, second) - 10 * float(np.log10(share)),
            "ssim": 1 - share * (1 - ssim(first, second)),
            **self._perceived(render, photo),
        }

    def _perceived(self, *pair: np.ndarray) -> Values:
        return {
            name: float(network(*(torch.from_numpy(picture).to(self.device) / 255 for picture in pair)))
            for name, network in self.perceptual.items()
        }


def perceptual_networks(eval: EvalSettings) -> dict[str, Lpips]:
    weights = eval.lpips_file and str(eval.lpips_file)
    return {} if eval.lpips == "none" else {f"lpips_{eval.lpips}": Lpips(eval.lpips, weights)}


def scored_picture(alone: tuple[Tensor, Tensor], in_scene: tuple[Tensor, Tensor] | None) -> np.ndarray:
    """(H, W, 3) uint8 over white, from (image over black, alpha) of the avatar alone and in its scene."""
    solid, (image, alpha) = alone[1] > _SOLID, in_scene or alone
    return over_white(alone[0].where(solid[..., None], image), alone[1].where(solid, alpha))


def whitened(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.copyTo(picture, (mask > 127).view(np.uint8), np.full_like(picture, 255))


def face_crop(body: BodyModel, posed: Tensor, camera: Camera) -> Crop | None:
    """The box round the face of the (V, 3) `posed` mesh; None if too few of its triangles are drawn, or it is tiny."""
    face = body.regions["face"]
    pixels = camera.project(posed[face])
    low, high = pixels.amin(0), pixels.amax(0)
    margin = _FACE_MARGIN * (high - low).max()
    limits = pixels.new_tensor([camera.width, camera.height])
    (left, top), (right, bottom) = torch.stack([low - margin, high + margin]).clamp(0 * limits, limits).int().tolist()
    if min(right - left, bottom - top) < _SMALLEST_CROP:
        return None
    close = camera.cropped(left, top, right - left, bottom - top).resized(_FACE_SIDE, _FACE_SIDE)
    drawn = rasterize_triangles(posed, body.faces, close.viewmat, close.K, _FACE_SIDE, _FACE_SIDE).face.unique()
    facial = face[body.faces].all(1)
    shown = facial[drawn[drawn >= 0]].sum() / facial.sum()
    return np.s_[top:bottom, left:right] if shown >= _FACE_SHOWN else None


def _widened(left: int, top: int, width: int, height: int, margin: int) -> Crop:
    return np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
