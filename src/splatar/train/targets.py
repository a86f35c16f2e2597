"""The pictures that an avatar is trained on and aligned to: the person cut out of each frame."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.capture.footage import Footage
from splatar.geometry.cameras import Camera, CameraPath

_MARGIN = 0.03  # of the person's size: room for the avatar to stick out of the mask, and be told so
_BACKGROUND_BLUR = 3.0  # pixels


@dataclass(frozen=True)
class Target:
    pixels: Tensor  # (H, W, 4) uint8: the person over black, and alpha
    camera: Camera  # of this crop
    # Flat indices of the pixels where something hides the person.
    occluded: Tensor = field(default_factory=lambda: torch.empty(0, dtype=torch.int64))

    @staticmethod
    def cut_out(footage: Footage, view: int, camera: Camera, mask: np.ndarray | None = None) -> "Target":
        """By the view's own mask, unless another is given."""
        rows, mask = footage.unhidden(view), footage.mask(view) if mask is None else mask
        return Target.of(footage.image(view)[rows], mask[rows], camera)

    @staticmethod
    def cut_out_all(footage: Footage, views: list[int], path: CameraPath) -> "list[Target]":
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(lambda view: Target.cut_out(footage, view, path[view]), views))

    @staticmethod
    def of(image: np.ndarray, mask: np.ndarray, camera: Camera) -> "Target":
        """From a whole frame: (H, W, 3) and (H, W), both uint8."""
        left, top, width, height = cv2.boundingRect(mask) if mask.any() else (0, 0, camera.width, camera.height)
        margin = 8 + round(_MARGIN * max(width, height))
        box = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]
        pixels = _without_background(image[box], mask[box])
        return Target(
            torch.from_numpy(pixels), camera.cropped(box[1].start, box[0].start, pixels.shape[1], pixels.shape[0])
        )

    def completed_by(self, image: Tensor, alpha: Tensor) -> Tensor:
        """The pixels, with a render's own where the person is hidden, so that those say nothing."""
        if not len(self.occluded):
            return self.pixels
        own = [values.detach().flatten(0, 1)[self.occluded] for values in (image, alpha)]
        own_pixels = (255 * torch.column_stack(own).clamp(0, 1)).round().byte()
        return self.pixels.flatten(0, 1).index_copy(0, self.occluded, own_pixels).view_as(self.pixels)

    def shrunk(self, factor: int) -> "Target":
        if factor == 1:
            return self
        width, height = max(self.camera.width // factor, 1), max(self.camera.height // factor, 1)
        whole = self.pixels[: height * factor, : width * factor]
        camera = self.camera.cropped(0, 0, whole.shape[1], whole.shape[0]).resized(width, height)
        planes = F.adaptive_avg_pool2d(whole.permute(2, 0, 1)[None].float(), (height, width))[0]
        return Target(planes.add_(0.5).byte().permute(1, 2, 0).contiguous(), camera)


def _without_background(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Take the nearby background's share out of the pixels on the outline, or the avatar would wear it as a fringe."""
    pixels = np.dstack([image, mask])
    outside = mask == 0
    rows, columns = np.nonzero(~outside & (mask < 255))
    around = cv2.copyTo(np.dstack([image, np.full_like(mask, 255)]), outside.view(np.uint8))
    around = cv2.GaussianBlur(around, (0, 0), _BACKGROUND_BLUR)[rows, columns].astype(np.float32)
    edge = pixels[rows, columns].astype(np.float32)
    # Where no background is in reach, the pixel's own colour stands in for it.
    background = (255 * around[:, :3] + 4 * edge[:, :3]) / (around[:, 3:] + 4)
    pixels[rows, columns, :3] = np.clip(edge[:, :3] - (1 - edge[:, 3:] / 255) * background, 0, edge[:, 3:]).round()
    return cv2.copyTo(pixels, mask)
