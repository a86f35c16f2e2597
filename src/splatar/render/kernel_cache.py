"""Compiled kernels, kept in splatar's cache: one file for each kernel and signature, named after all that went in.

Numba's own cache fails for good once one of its files is damaged. It also fails on a full disk, or if neither the
installation nor the home folder is writable, and two processes that fill one of its indexes can swap their kernels.
"""

import fcntl
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import config
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

from splatar.formats.atomic import atomic_file
from splatar.settings.cache import cache_folder

_DIGEST_BYTES = 32
_NUMBA_SETTINGS = "OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML"


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


@cache
def _source_digest(file: str) -> bytes:
    return _digest(Path(file).read_bytes())


def _folder() -> Path:
    return Path(vars(config)["CACHE_DIR"] or cache_folder() / "kernels")  # NUMBA_CACHE_DIR


class KernelCache(NullCache):
    """What cannot be read is compiled again, and what cannot be written is not kept."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function = function
        settled = {name: sorted(value) if isinstance(value, set) else value for name, value in options.items()}
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        compiler = numba.__version__, sys.implementation.cache_tag, [vars(config).get(n) for n in _NUMBA_SETTINGS]
        self._facts = _source_digest(inspect.getfile(function)), place, settled, compiler

    def attach(self, dispatcher: Any) -> Any:
        """Serve this kernel. Of the processes that need it at once, one compiles and the others wait for that."""
        load_or_compile = dispatcher.compile

        def in_turn(signature: Any) -> Any:
            with global_compiler_lock, ExitStack() as stack:  # Numba's lock first, or threads could deadlock.
                with suppress(OSError):
                    _folder().mkdir(parents=True, exist_ok=True)
                    name = f".{self._function.__module__}.{self._function.__name__}.lock"
                    fcntl.flock(stack.enter_context((_folder() / name).open("ab")), fcntl.LOCK_EX)
                return load_or_compile(signature)

        dispatcher._cache, dispatcher.compile = self, in_turn
        return dispatcher

    def _file(self, signature: Any, codegen: Any) -> Path:
        closure = dumps([cell.cell_contents for cell in self._function.__closure__ or ()])
        key = _digest(repr((self._facts, closure, signature, codegen.magic_tuple())).encode())
        return _folder() / f"{self._function.__name__}-{key.hex()[:32]}"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        with suppress(OSError):
            content = self._file(signature, context.codegen()).read_bytes()
            if _digest(data := content[_DIGEST_BYTES:]) == content[:_DIGEST_BYTES]:
                return CompileResult._rebuild(context, *pickle.loads(data))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.lifted or result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        data = dumps(result._reduce())
        with suppress(OSError), atomic_file(self._file(signature, result.codegen)) as partial:
            partial.write_bytes(_digest(data) + data)
