"""A first-ever run compiles training's largest kernels while the stages before it leave a core idle."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from splatar.cli.pipeline.execute import load_function
from splatar.cli.pipeline.processes import PARENT_VARIABLE, die_with_parent
from splatar.cli.pipeline.sources import source_digest
from splatar.formats.atomic import write_text
from splatar.settings.cache import cache_folder

_MODULE = "splatar.train.rehearsal"
_NICENESS = 5  # No more, since training may come to wait for a kernel that this is compiling.


def warm_up() -> None:
    """Start it in the background, unless it has been done. Nothing depends on its success."""
    key = f"{source_digest(_MODULE)}-{version('numba')}-{sys.implementation.cache_tag}"
    if not (stamp := cache_folder() / "kernels" / f".rehearsed-{key}").exists():
        command, silent = [sys.executable, "-P", "-m", __name__, str(stamp)], subprocess.DEVNULL
        variables = os.environ | {PARENT_VARIABLE: str(os.getpid())}
        subprocess.Popen(command, env=variables, stdin=silent, stdout=silent, stderr=silent)


if __name__ == "__main__":
    die_with_parent()
    os.nice(_NICENESS)
    load_function(_MODULE, "rehearse", threads=1)()
    write_text(Path(sys.argv[1]), "")
