"""Time and memory for each stage, from Snakemake's benchmark files."""

import csv
from pathlib import Path
from typing import NamedTuple

from splatar.errors import SplatarError

_LEAST_PYTHON = 8  # mebibytes


class Timing(NamedTuple):
    stage: str
    seconds: float | None
    peak_mebibytes: float | None


def read_timing(path: Path) -> Timing:
    try:
        row = next(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t"))
        seconds, memory = (None if row[name] in ("NA", "-") else float(row[name]) for name in ("s", "max_rss"))
    except (OSError, StopIteration, KeyError, TypeError, ValueError) as error:
        raise SplatarError(f"{path} is missing, or is not a Snakemake benchmark file.") from error
    # Snakemake samples memory, and catches a brief job either not at all or as its bare shell.
    return Timing(path.stem, seconds, memory if memory and memory >= _LEAST_PYTHON else None)
