"""Where splatar keeps what it makes once for all subjects and output folders."""

import os
from pathlib import Path

from platformdirs import user_cache_path

CACHE_VARIABLE = "SPLATAR_CACHE"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("splatar")).expanduser().absolute()
