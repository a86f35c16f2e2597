"""Colour statistics of a region, measured around each pixel and carried on into the pixels outside it."""

from dataclasses import dataclass

import cv2
import numpy as np

_BLUR_CELLS = 1.2
_FAR_WEIGHT = 0.02  # what the next coarser level counts for, against 1 for a neighbourhood full of samples
_TAIL = 3.0  # Student's t degrees of freedom: a colour far from both models should decide little
_ROWS, _COLUMNS = np.triu_indices(3)


def _shrink(image: np.ndarray, factor: int) -> np.ndarray:
    """Block means; blocks that overhang the image are padded with zeros."""
    padded = np.pad(image, ((0, -image.shape[0] % factor), (0, -image.shape[1] % factor), (0, 0)))
    return cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _spread(sums: np.ndarray) -> np.ndarray:
    """Means from (H, W, 1 + C) weights and weighted values; coarser levels take over where the weights vanish."""
    height, width = sums.shape[:2]
    near = cv2.GaussianBlur(sums, (0, 0), _BLUR_CELLS)
    if max(height, width) > 1:
        near = near + _FAR_WEIGHT * cv2.resize(_spread(_shrink(sums, 4)), (width, height))
    return near / np.maximum(near[..., :1], 1e-20)


def local_mean(values: np.ndarray, where: np.ndarray, cell: int) -> np.ndarray:
    """In each `cell`-pixel block, the mean of the nearest (H, W, C) float32 `values` at which `where` is true."""
    weights = where[..., None].astype(np.float32)
    return _spread(_shrink(np.concatenate([weights, values * weights], axis=-1), cell))[..., 1:]


@dataclass(frozen=True)
class ColourModel:
    """A colour distribution for each of P pixels."""

    mean: np.ndarray  # (3, P)
    covariance: np.ndarray  # (6, P) the upper triangle, row by row

    def shaded(self, share: float) -> "ColourModel":
        """The same surface with `share` of its light taken away, give or take as much again."""
        loss = share * self.mean
        return ColourModel(self.mean - loss, self.covariance + loss[_ROWS] * loss[_COLUMNS])

    def surprise(self, colours: np.ndarray, noise: float | np.ndarray) -> np.ndarray:
        """The negative log-likelihood of (3, P) `colours`, up to a constant; `noise` is a standard deviation."""
        rr, rg, rb, gg, gb, bb = self.covariance
        rr, gg, bb = rr + noise**2, gg + noise**2, bb + noise**2
        r, g, b = colours - self.mean
        # An LDLᵀ factorisation, written out so that it runs on all pixels at once.
        g_on_r, b_on_r = rg / rr, rb / rr
        gg, gb, g = gg - g_on_r * rg, gb - g_on_r * rb, g - g_on_r * r
        bb, b = bb - b_on_r * rb - gb * gb / gg, b - b_on_r * r - gb / gg * g
        distance = r * r / rr + g * g / gg + b * b / bb
        return 0.5 * np.log(rr * gg * bb) + (_TAIL + 3) / 2 * np.log1p(distance / _TAIL)


def local_model(
    samples: np.ndarray, where: np.ndarray, cell: int, rows: np.ndarray, columns: np.ndarray
) -> ColourModel:
    """The distribution of the (H, W, 3) `samples` in `where` that lie nearest to each of P positions among them."""
    values = samples.astype(np.float32)
    moments = local_mean(np.concatenate([values, values[..., _ROWS] * values[..., _COLUMNS]], axis=-1), where, cell)
    cells = rows // cell * moments.shape[1] + columns // cell
    mean, products = np.split(moments.reshape(-1, 9).T, [3])
    return ColourModel(mean.take(cells, axis=1), (products - mean[_ROWS] * mean[_COLUMNS]).take(cells, axis=1))
