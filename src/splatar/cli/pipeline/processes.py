"""No job outlives Snakemake, and no job's helper outlives the run: it would write under the next run's feet."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

PARENT_VARIABLE = "SPLATAR_PARENT"  # The parent may die while Python starts. workflow/scripts/job.sh sets it too.
_PR_SET_CHILD_SUBREAPER = 36  # from prctl.h


def die_with_parent(last_words: Callable[[], object] = lambda: None) -> None:
    """In a job, or any process that splatar starts."""
    parent = int(os.environ.get(PARENT_VARIABLE) or os.getppid())

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        last_words()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def adopt_orphans() -> None:
    """In Snakemake: what a killed job had started becomes its child, where `end_jobs` finds it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_jobs() -> None:
    """In Snakemake: kill this machine's jobs and their helpers. Its other children, such as `sbatch`, go on."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if child.environ().get(PARENT_VARIABLE) == str(os.getpid()):
                child.kill()
