"""The files that each job wrote. Snakemake looks neither into a folder, nor at a file that only some runs write."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from splatar.cli.pipeline.stages import Stage
from splatar.formats.atomic import write_text

_SUFFIX = ".files"


def take_inventory(stage: Stage, options: Mapping[str, Any], log: Path) -> None:
    first = options[next(iter(stage.outputs))]
    files = [*(first.rglob("[!.]*") if stage.marker else [first]), *map(first.with_name, stage.beside)]
    names = [os.path.relpath(file, log.parent.parent) for file in files if file.is_file() and file.stat().st_size]
    write_text(log.with_suffix(_SUFFIX), json.dumps(names))


def has_gaps(folder: Path, stage: str) -> bool:
    """Whether a file that the stage wrote in this subject's folder is gone, or empty, as after a power cut."""
    names = []
    with suppress(OSError, ValueError):
        names = json.loads((folder / "logs" / f"{stage}{_SUFFIX}").read_bytes())
    try:
        return not all((folder / name).stat().st_size for name in names)
    except FileNotFoundError:
        return True
