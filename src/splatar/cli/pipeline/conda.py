"""The conda environment of the rules, for `--sdm conda`."""

import shlex
from pathlib import Path

from splatar.cli.pipeline.cache import cached
from splatar.cli.pipeline.digests import short_digest
from splatar.formats.atomic import write_text
from splatar.settings.cache import cache_folder
from splatar.settings.home import PACKAGE, workflow_home


def environment_file() -> Path:
    """A copy of envs/splatar.yaml, beside a post-deploy script that names the pins and this installation of splatar.

    Snakemake tells environments apart by those two files alone, and would go on using one made from older pins.
    """
    envs = workflow_home() / "envs"
    definition, pins = ((envs / name).read_text(encoding="utf-8") for name in ("splatar.yaml", "requirements.txt"))
    script = (
        f"#!/bin/bash\n# pins: {short_digest(pins)}\nexec bash {shlex.join([str(envs / 'deploy.sh'), str(PACKAGE)])}\n"
    )

    def write(path: Path) -> None:
        write_text(path.with_suffix(".post-deploy.sh"), script)
        write_text(path, definition)

    return cached(cache_folder() / "environments" / short_digest(definition + script) / "splatar.yaml", write)
