"""Running one stage in this process."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from splatar.cli.pipeline.stages import Stage
from splatar.errors import SplatarError
from splatar.settings.root import Settings

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"),
)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def load_function(module: str, function: str, threads: int) -> Callable[..., Any]:
    """Import a function, with the libraries under it held to `threads`, which they read as they are imported."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    if "OMP_WAIT_POLICY" not in os.environ:
        # A waiting thread spins 30 times as long by default, on the core that its partner needs if another is taken.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_MININTERVAL", "10")
    if platform.libc_ver()[0] == "glibc":
        # By default every large tensor goes back to the system, and faulting it in again takes a sixth of a step.
        for option, size in (_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20):
            ctypes.CDLL(None).mallopt(option, size)
    gc.disable()  # Collecting while torch is imported, and again at exit, takes a good part of a second.
    try:
        loaded = getattr(import_module(module), function)
    except ImportError as error:
        if any(library in str(error) for library in ("libGL", "libglib", "libgthread", "libxcb")):
            raise SplatarError(
                "The OpenCV that MediaPipe installs needs a desktop's libraries; replace it by running "
                f"'{sys.executable} -m pip install --force-reinstall --no-deps opencv-python-headless'."
            ) from error
        raise
    finally:
        gc.freeze()
        gc.enable()
    if "torch" in sys.modules:
        from splatar.render.threads import use_threads

        use_threads(threads)
    return loaded


def run_stage(stage: Stage, options: Mapping[str, Any], settings: Settings, threads: int) -> None:
    """Call the stage's function. `options` holds its paths and extras, by name."""
    given = [*stage.inputs, *(name for name in stage.optional_inputs if options.get(name))]
    paths = {name: options[name].absolute() for name in (*given, *stage.outputs)}
    inputs = [paths[name] for name in given]
    for path in filter(None, [*inputs, options.get("body")]):
        if not path.exists():
            raise SplatarError(f"There is no file or folder {path}.")
    for name in stage.outputs:
        _check_replaceable(paths[name], inputs, stage)
    function = load_function(stage.module, stage.function, threads)
    extras = {name: options.get(name) for name in stage.extras}
    if "threads" in extras:
        extras["threads"] = threads
    if "benchmarks" in extras:
        extras["benchmarks"] = extras["benchmarks"] or []
    if "body" in extras and extras["body"] is None:
        from splatar.cli.pipeline.cache import baked_body

        extras["body"] = baked_body(settings.body)
    function(**paths, **extras, **{stage.argument(name): getattr(settings, name) for name in stage.sections})


def _check_replaceable(output: Path, inputs: list[Path], stage: Stage) -> None:
    """A stage replaces its output whole, so `--out .` must not cost the user a folder."""
    if any(path.resolve().is_relative_to(output.resolve()) for path in inputs):
        raise SplatarError(f"Writing {output} would replace an input of this stage; choose another output.")
    if stage.marker and output.is_dir():
        foreign = any(output.iterdir()) and not (output / stage.marker).exists()
    else:
        foreign = output.exists() if stage.marker else output.is_dir()
    if foreign:
        raise SplatarError(f"{output} exists, and this stage did not write it; choose another output.")
