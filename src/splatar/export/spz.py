"""Niantic's SPZ, version 3: a 16-byte header and six arrays of bytes, in one gzip stream.

Its axes are right, up and back, as ours are.
"""

import gzip
import math
import struct

import numpy as np
import torch.nn.functional as F

from splatar.errors import SplatarError
from splatar.formats.ply import Gaussians

_MAGIC, _VERSION, _ANTIALIASED = b"NGSP", 3, 0x1
_FRACTION_BITS = 12  # a quarter of a millimetre, which is what the reference writer uses
_FINEST_BITS = 16
_COLOR_SCALE = 0.15


def encode_spz(gaussians: Gaussians) -> bytes:
    means, scales, opacities, harmonics = (
        values.numpy() for values in (gaussians.means, gaussians.scales, gaussians.opacities, gaussians.harmonics)
    )
    bits = _fraction_bits(float(np.abs(means).max()))
    degree = math.isqrt(harmonics.shape[1]) - 1
    arrays = (
        np.rint(means * 2**bits).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3],
        # Readers take the logit, which is infinite at 0 and 255.
        _bytes(255 * opacities).clip(1, 254),
        _bytes(255 * (_COLOR_SCALE * harmonics[:, 0] + 0.5)),
        _bytes(16 * (np.log(scales.clip(min=1e-9)) + 10)),
        _smallest_three(F.normalize(gaussians.quats).roll(-1, 1).numpy()),
        _bytes(128 * harmonics[:, 1:] + 128),
    )
    header = struct.pack("<4sIIBBBx", _MAGIC, _VERSION, len(means), degree, bits, _ANTIALIASED)
    return gzip.compress(header + b"".join(array.tobytes() for array in arrays), compresslevel=1, mtime=0)


def _fraction_bits(reach: float) -> int:
    """Of the 24 in a coordinate, if the furthest is `reach` metres from the origin. Eyelashes need all they can get."""
    bits = min(_FINEST_BITS, 23 - math.ceil(math.log2(reach + 1)))
    if bits < _FRACTION_BITS:
        raise SplatarError(f"This pose lies {reach:.0f} m from the origin, which is too far for SPZ; export a PLY.")
    return bits


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _smallest_three(quats: np.ndarray) -> np.ndarray:
    """(N,) from unit (N, 4) xyzw: which component is largest, then a sign and nine bits for each of the others."""
    largest = np.abs(quats).argmax(1)[:, None]
    others = (quats * np.sign(np.take_along_axis(quats, largest, 1)))[np.arange(4) != largest].reshape(-1, 3)
    fields = (others < 0) << 9 | np.rint(511 * math.sqrt(2) * np.abs(others)).clip(max=511).astype(np.int64)
    return (largest[:, 0] << 30 | fields[:, 0] << 20 | fields[:, 1] << 10 | fields[:, 2]).astype("<u4")
