"""Arrays and JSON in one gzip stream, which `web/payload.js` reads.

The stream holds the JSON's length, the JSON, then each array's bytes. An array is stored column by column and, within
that, one byte of every number at a time, because like bytes side by side compress far better.
"""

import gzip
import json
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Packed:
    """An (N,) or (N, C) array. The page sees it flat, row by row."""

    values: ArrayLike
    step: float | None = None  # numbers are rounded to multiples of it; 1 gives integers, and None keeps float32
    running: bool = False  # store the differences between rows, which pays if neighbours are alike


def shortened(values: np.ndarray, bits: int) -> np.ndarray:
    """float32 rounded to `bits` of mantissa."""
    dropped = 23 - bits
    return ((values.astype(np.float32).view(np.uint32) + (1 << dropped - 1)) >> dropped << dropped).view(np.float32)


def encode_payload(tree: dict[str, Any]) -> bytes:
    """`tree` is JSON, with `Packed` arrays anywhere in it."""
    body = bytearray()

    def describe(array: Packed) -> dict[str, Any]:
        values = np.asarray(array.values)
        words = _words(values if values.ndim == 2 else values[:, None], array)
        planes = max(1, (int(words.max(initial=0)).bit_length() + 7) // 8)
        layout = {"start": len(body), "rows": words.shape[1], "columns": len(words), "planes": planes}
        body.extend(words[..., None].view(np.uint8)[..., :planes].transpose(0, 2, 1).tobytes())
        return {"packed": layout | {"step": array.step, "running": array.running}}

    text = json.dumps(tree, default=describe, separators=(",", ":"), allow_nan=False).encode()
    return gzip.compress(struct.pack("<I", len(text)) + text + body, compresslevel=4, mtime=0)


def _words(table: np.ndarray, array: Packed) -> np.ndarray:
    """(C, N) unsigned. A whole number's sign goes into the lowest bit, so that small ones of either sign stay small."""
    if array.step is None:
        return np.ascontiguousarray(table.T, "<f4").view("<u4")
    whole = np.rint(np.ascontiguousarray(table.T) / array.step).astype("<i4")
    if array.running:
        whole = np.diff(whole, axis=1, prepend=np.int32(0))
    return (whole << 1 ^ whole >> 31).view("<u4")
