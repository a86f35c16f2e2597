"""Reading pickled arrays without running the file's code.

Every class that a file may name is replaced by a record of its arguments, from which the arrays are then built here.
So nothing in the file is called, and chumpy need not be installed.
"""

import codecs
import io
import math
import pickle
import struct
from collections import OrderedDict
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from splatar.errors import SplatarError
from splatar.formats.archives import DAMAGE, MAX_BYTES, check_bytes, read_array_header

_DAMAGE = (*DAMAGE, AttributeError, pickle.UnpicklingError, struct.error)
_MAX_ITEMS = 1_000_000  # outside arrays; a few bytes can nest one list in itself into billions


class _Record:
    arguments: tuple = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def value(self) -> Any:
        raise NotImplementedError

    @cached_property
    def built(self) -> Any:
        """Once, however often the file refers to it."""
        return self.value()


class _Type(_Record):
    def value(self) -> np.dtype:
        kind = np.dtype(str(self.arguments[0]))
        if kind.kind not in "biufSUO":
            raise TypeError(f"arrays of {kind}")
        return kind.newbyteorder(self.state[1])


class _Array(_Record):
    def value(self) -> np.ndarray:
        shape, kind, fortran, data = self.state[-4:]
        return _array(data, kind.value(), shape, "F" if fortran else "C")


class _Buffer(_Record):
    def value(self) -> np.ndarray:
        data, kind, shape, order = self.arguments[:4]
        return _array(data, kind.value(), shape, order)


class _Scalar(_Record):
    def value(self) -> Any:
        return _array(self.arguments[1], self.arguments[0].value(), (), "C").item()


class _Chumpy(_Record):
    def value(self) -> np.ndarray:
        return _built(self.state["x"])


class _Columns(_Record):
    layout: Any = sparse.csc_array

    def value(self) -> np.ndarray:
        parts = tuple(_built(self.state[key]) for key in ("data", "indices", "indptr"))
        matrix = self.layout(parts, shape=_built(self.state.get("_shape") or self.state["shape"]))
        matrix.check_format(full_check=True)
        if math.prod(matrix.shape) * matrix.dtype.itemsize > MAX_BYTES:
            raise ValueError("a matrix too large to fill in")
        return matrix.toarray()


class _Rows(_Columns):
    layout = sparse.csr_array


def _array(data: Any, kind: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    if kind.hasobject:
        return np.fromiter(map(_built, data), object, len(data)).reshape(shape)
    # Python 2's bytes arrive as text.
    return (
        np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind).reshape(shape, order=order).copy()
    )


def _built(item: Any) -> Any:
    if isinstance(item, _Record):
        return item.built
    if isinstance(item, dict):
        return {_built(key): _built(value) for key, value in item.items()}
    return type(item)(map(_built, item)) if isinstance(item, list | tuple) else item


def _check_count(content: Any) -> None:
    waiting, count = [content], 0
    while waiting:
        item = waiting.pop()
        item = [item.arguments, item.state] if isinstance(item, _Record) else item
        inner = [*item, *item.values()] if isinstance(item, dict) else item if isinstance(item, list | tuple) else ()
        if (count := count + len(inner)) > _MAX_ITEMS:
            raise ValueError("too many items")
        waiting += inner


_STAND_INS: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Type,
    ("numpy", "ndarray"): _Array,
    ("numpy", "_reconstruct"): _Array,
    ("numpy", "_frombuffer"): _Buffer,
    ("numpy", "scalar"): _Scalar,
    ("chumpy", "Ch"): _Chumpy,
    ("scipy", "csc_matrix"): _Columns,
    ("scipy", "csr_matrix"): _Rows,
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
    **{(module, "_reconstructor"): lambda kind, *_: kind() for module in ("copy_reg", "copyreg")},
    **{(module, kind.__name__): kind for module in ("__builtin__", "builtins") for kind in (set, object)},
    **{(module, "bytes"): lambda: b"" for module in ("__builtin__", "builtins")},
}


class _Unpickler(pickle._Unpickler):
    """The one written in Python. That in C sets aside whatever memory a damaged length or index asks for."""

    dispatch: ClassVar = {**pickle._Unpickler.dispatch}
    dispatch[pickle.BYTEARRAY8[0]] = dispatch[pickle.BINBYTES8[0]]

    def find_class(self, module: str, name: str) -> Any:
        if (key := (module.partition(".")[0], name)) not in _STAND_INS:
            raise _Forbidden(f"{module}.{name}"[:80].encode("unicode_escape").decode())
        return _STAND_INS[key]


class _Forbidden(Exception):
    pass


def read_pickle(data: bytes, name: Path | str) -> Any:
    """Containers, numbers, text and arrays. Chumpy's arrays and SciPy's sparse ones come back as NumPy's."""
    try:
        _check_count(content := _Unpickler(io.BytesIO(data), encoding="latin1").load())
        return _built(content)
    except _Forbidden as error:
        raise SplatarError(
            f"{name} holds a {error}; splatar reads only arrays and plain values from pickles."
        ) from None
    except _DAMAGE as error:
        raise SplatarError(f"{name} is damaged, or is not a pickle of arrays.") from error


def read_npy(data: bytes, name: Path | str) -> Any:
    """A `.npy` file's array, or the one Python object that it wraps."""
    try:
        if read_array_header(file := io.BytesIO(data), len(data)).hasobject:
            return read_pickle(file.read(), name)[()]
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except _DAMAGE as error:
        raise SplatarError(f"{name} is damaged, or is not a NumPy array.") from error


def load_pickle(path: Path) -> Any:
    """A `.pkl` file, or a `.npy` file, which may hold a pickle."""
    try:
        check_bytes(path, path.stat().st_size)
        return (read_npy if path.suffix.lower() == ".npy" else read_pickle)(path.read_bytes(), path)
    except OSError as error:
        raise SplatarError(f"Cannot read {path}: {error.strerror}.") from error
