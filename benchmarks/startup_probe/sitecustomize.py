"""For ../startup.py, which puts this folder on PYTHONPATH: each stage notes the time that it spends on its own work."""

import builtins
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

spent = {"work": [0.0, 0.0], "imports": [0.0, 0.0], "kernels": [0.0, 0.0]}  # seconds by the clock, and of CPU
within: list[str] = []


def timed(function: Callable[..., Any], account: str) -> Callable[..., Any]:
    """Imports and kernels count only directly within the work, in its thread, and are taken off it."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        counts = within == ([] if account == "work" else ["work"])
        if not counts or threading.current_thread() is not threading.main_thread():
            return function(*arguments, **keywords)
        within.append(account)
        start = time.perf_counter(), cpu_time()
        try:
            return function(*arguments, **keywords)
        finally:
            within.pop()
            for clock, now in enumerate((time.perf_counter(), cpu_time())):
                spent[account][clock] += now - start[clock]
                spent["work"][clock] -= (now - start[clock]) * (account != "work")

    return call


def cpu_time() -> float:
    return time.process_time() + sum(os.times()[2:4])


def load_timed(*arguments: Any) -> Callable[..., Any]:
    function = load_function(*arguments)
    builtins.__import__ = timed(builtins.__import__, "imports")
    if "numba" in sys.modules:
        dispatcher = sys.modules["numba"].core.dispatcher._DispatcherBase
        dispatcher._compile_for_args = timed(dispatcher._compile_for_args, "kernels")

    def run(**keywords: Any) -> None:
        timed(function, "work")(**keywords)
        Path(os.environ["STARTUP_NOTES"], f"{sys.argv[1]}.json").write_text(json.dumps(spent))

    return run


if any(argument.startswith("--job-log") for argument in sys.orig_argv):
    from splatar.cli.pipeline import execute

    load_function, execute.load_function = execute.load_function, load_timed
