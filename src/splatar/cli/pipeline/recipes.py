"""A recipe is all that decides a stage's result besides its input files: settings, source and library versions.

It is an input of the stage's rule, named after its own digest, so a change makes the stage out of date. Unlike
Snakemake's record of `params`, it stays with the results when they are moved, or driven from another directory.
"""

import json
from functools import cache
from importlib.metadata import version
from pathlib import Path

import yaml

from splatar.cli.pipeline.cache import body_key
from splatar.cli.pipeline.inputs import file_digest
from splatar.cli.pipeline.paths import paths_in
from splatar.cli.pipeline.sources import source_digest
from splatar.cli.pipeline.stages import Stage
from splatar.perceive.regressors.checkouts import WEIGHTS, checkout
from splatar.settings.root import Settings

# A plan of many subjects asks for each of these many times.
_content_digest, _body_key, _version = cache(file_digest), cache(body_key), cache(version)


@cache
def _as_yaml(text: str) -> str:
    return yaml.safe_dump(json.loads(text))


def _weights(stage: Stage, settings: Settings) -> list[Path]:
    """Those that lie in a folder of the user's."""
    if stage.name in WEIGHTS:
        return [checkout(settings.regressors, stage.name) / WEIGHTS[stage.name]]
    folder = settings.masks.sam_folder
    return sorted(folder.glob("*.safetensors")) if stage.name == "sam" and folder else []


def write_recipe(stage: Stage, settings: Settings, *, name: str, video_sha256: str) -> str:
    """The recipe's text: a config file with the stage's own sections, and the rest in comments."""
    facts = {} if stage.name == "body" else {"source": source_digest(stage.module)}
    names = set(stage.sections)
    if stage.name == "body" or "body" in stage.extras:
        facts["body"] = _body_key(settings.body)
        names.add("body")
    facts |= {library: _version(library) for library in stage.libraries}
    if "video" in stage.inputs:
        facts["video"] = video_sha256
    if "name" in stage.extras:
        facts["name"] = json.dumps(name)
    for key, path in paths_in(settings, stage.sections).items():
        if path.is_file():
            facts[key] = _content_digest(path)
    # By size and date: each job on a cluster makes the plan anew, and these can be gigabytes.
    if states := [path.stat() for path in _weights(stage, settings) if path.is_file()]:
        facts["weights"] = " ".join(f"{state.st_size}:{state.st_mtime_ns}" for state in states)
    sections = _as_yaml(settings.model_dump_json(include=names))
    return "".join(f"# {key}: {value}\n" for key, value in facts.items()) + sections
