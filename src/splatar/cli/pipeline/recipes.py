"""A recipe is all that decides a stage's result besides its input files: settings, source and library versions.

It is an input of the stage's rule, named after its own digest, so a change makes the stage out of date. Unlike
Snakemake's record of `params`, it stays with the results when they are moved, or driven from another directory.
"""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path

import yaml

from splatar.cli.pipeline.cache import body_key
from splatar.cli.pipeline.paths import paths_in
from splatar.cli.pipeline.sources import source_digest
from splatar.cli.pipeline.stages import Stage
from splatar.settings.root import Settings


@cache
def _content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_recipe(stage: Stage, settings: Settings, *, name: str, video_sha256: str) -> str:
    """The recipe's text: a config file with the stage's own sections, and the rest in comments."""
    facts = {"source": body_key() if stage.name == "body" else source_digest(stage.module)}
    facts |= {library: version(library) for library in stage.libraries}
    if "video" in stage.inputs:
        facts["video"] = video_sha256
    if "name" in stage.extras:
        facts["name"] = json.dumps(name)
    for key, path in paths_in(settings, stage.sections).items():
        if path.is_file():
            facts[key] = _content_digest(path)
    sections = settings.model_dump(mode="json", include=set(stage.sections))
    return "".join(f"# {key}: {value}\n" for key, value in facts.items()) + yaml.safe_dump(sections)


def recipe_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
