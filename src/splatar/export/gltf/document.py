"""A glTF document as it is put together, and its GLB container."""

import json
import struct
from importlib.metadata import version
from typing import Any

import numpy as np

VERTICES, INDICES = 34962, 34963  # what a buffer view is bound as
_COMPONENTS = {"uint8": 5121, "uint16": 5123, "uint32": 5125, "float32": 5126}
_TYPES = {(): "SCALAR", (2,): "VEC2", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}


class Document:
    def __init__(self) -> None:
        self.root: dict[str, Any] = {"asset": {"version": "2.0", "generator": f"splatar {version('splatar')}"}}
        self._data = bytearray()

    def add(self, kind: str, item: Any) -> int:
        """Append to one of the top-level lists, and return the index."""
        self.root.setdefault(kind, []).append(item)
        return len(self.root[kind]) - 1

    def view(self, data: bytes, target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": len(self._data), "byteLength": len(data)}
        self._data += _padded(data, b"\0")
        return self.add("bufferViews", view | ({"target": target} if target else {}))

    def accessor(self, array: np.ndarray, target: int | None = None, *, bounds: bool = False, **more: Any) -> int:
        view = self.view(array.tobytes(), target)
        return self.add("accessors", _describe(array, bounds) | {"bufferView": view} | more)

    def sparse_accessor(self, array: np.ndarray) -> int:
        """With bounds. It holds only the rows that are not zero, and the first, since there must be one."""
        rows = np.union1d([0], np.flatnonzero(array.any(1))).astype(np.uint32)
        indices = {"bufferView": self.view(rows.tobytes()), "componentType": _COMPONENTS["uint32"]}
        sparse = {"count": len(rows), "indices": indices, "values": {"bufferView": self.view(array[rows].tobytes())}}
        return self.add("accessors", _describe(array, bounds=True) | {"sparse": sparse})

    def encode(self, roots: list[int]) -> bytes:
        """The GLB file, with these nodes as its scene."""
        root = self.root | {"scene": 0, "scenes": [{"nodes": roots}], "buffers": [{"byteLength": len(self._data)}]}
        text = _padded(json.dumps(root, separators=(",", ":"), allow_nan=False).encode(), b" ")
        chunks = struct.pack("<I4s", len(text), b"JSON"), text, struct.pack("<I4s", len(self._data), b"BIN"), self._data
        return b"".join([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, chunks))), *chunks])


def _describe(array: np.ndarray, bounds: bool) -> dict[str, Any]:
    entry = {"componentType": _COMPONENTS[array.dtype.name], "count": len(array), "type": _TYPES[array.shape[1:]]}
    rows = array.reshape(len(array), -1)
    return entry | ({"min": rows.min(0).tolist(), "max": rows.max(0).tolist()} if bounds else {})


def _padded(data: bytes, filler: bytes) -> bytes:
    return data + filler * (-len(data) % 4)
