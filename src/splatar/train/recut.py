"""Cutting the person out again, once the background says what lies behind them and the avatar where they end."""

import cv2
import numpy as np
from torch import Tensor

from splatar.capture.footage import Footage
from splatar.perceive.matte import finger_bones, refine_matte
from splatar.perceive.plate import Plate


def recut_mask(footage: Footage, view: int, behind: Tensor, alpha: Tensor) -> np.ndarray:
    """(H, W) uint8, from renders of the whole frame: the (H, W, 3) background, and the avatar's (H, W) alpha."""
    background, avatar = ((255 * values.clamp(0, 1)).round().byte().numpy(force=True) for values in (behind, alpha))
    rough = cv2.addWeighted(footage.mask(view), 0.5, avatar, 0.5, 0)
    seen = footage.observations
    plate = Plate(background, np.ones_like(rough, bool))
    return refine_matte(
        footage.image(view), rough, finger_bones(rough.shape, seen.points[view], seen.confidence[view]), plate
    )
