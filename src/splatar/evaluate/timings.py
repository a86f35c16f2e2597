"""Time and memory for each stage, from Snakemake's benchmark files."""

import csv
from pathlib import Path
from typing import NamedTuple

from splatar.errors import SplatarError


class Timing(NamedTuple):
    stage: str
    seconds: float | None
    peak_mebibytes: float | None


def read_timing(path: Path) -> Timing:
    try:
        row = next(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t"))
        # Snakemake has no figure for a job that ends before it is sampled.
        seconds, memory = (None if row[name] in ("NA", "-") else float(row[name]) for name in ("s", "max_rss"))
    except (OSError, StopIteration, KeyError, TypeError, ValueError) as error:
        raise SplatarError(f"{path} is missing, or is not a Snakemake benchmark file.") from error
    return Timing(path.stem, seconds, memory)
