"""What takes long to make is made once for all of pytest-xdist's workers."""

import os
import shutil

from filelock import FileLock


def made_once(tmp_path_factory, name, make):
    """A folder that `make(folder)` has filled, in this worker or in another. Tests must only read it."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / name
    with FileLock(folder.with_suffix(".lock")):
        if not (finished := folder.with_suffix(".finished")).exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            finished.touch()
    return folder
