"""A camera's colour calibration."""

from dataclasses import dataclass
from functools import cache, reduce

import cv2
import numpy as np

# The products of channels that a matrix of each width weighs (Cheung et al., 2004); "" is the constant.
_LINEAR, _MIXED, _SQUARES = ("r", "g", "b"), ("rg", "rb", "gb"), ("rr", "gg", "bb")
TERMS = {
    len(terms): terms
    for terms in (
        _LINEAR,
        *((*_LINEAR, *more, *cubic, "") for more in ((), _MIXED, _MIXED + _SQUARES) for cubic in ((), ("rgb",))),
    )
}
_LEVELS = 2**14  # of linear light: enough to tell the darkest two of 8 bits apart


@cache
def _linear_light() -> tuple[np.ndarray, np.ndarray]:
    """Tables from the 256 sRGB values to linear light, and from each level of that back."""
    coded = np.arange(511) / 510
    light = np.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92).astype(np.float32)
    return light[::2].copy(), np.searchsorted(light[1::2], np.arange(_LEVELS + 1) / _LEVELS).astype(np.uint8)


@dataclass(frozen=True)
class Grade:
    matrix: np.ndarray  # (3, T), for colours from 0 to 1
    linear: bool  # whether it acts on linear light, or on the sRGB values themselves

    def applied(self, image: np.ndarray) -> np.ndarray:
        """(H, W, 3) uint8 in and out."""
        light, coded = _linear_light()
        colours = cv2.LUT(image, light) if self.linear else image / np.float32(255)
        graded = cv2.transform(colours, self.matrix[:, :3])
        for term, weights in zip(TERMS[self.matrix.shape[1]][3:], self.matrix.T[3:].astype(np.float32), strict=True):
            graded += reduce(np.multiply, (colours[..., "rgb".index(channel), None] for channel in term), weights)
        graded = graded.clip(0, 1)
        return (
            coded[(graded * _LEVELS + 0.5).astype(np.uint16)] if self.linear else cv2.convertScaleAbs(graded, alpha=255)
        )
