"""What one run of the Snakefile is to make, and the housekeeping around it."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO, Any

from splatar.cli.pipeline.folders import lock, sweep
from splatar.cli.pipeline.logs import FAILURE_SUFFIX
from splatar.cli.pipeline.paths import anchored
from splatar.cli.pipeline.recipes import write_recipe
from splatar.cli.pipeline.stages import STAGES
from splatar.cli.pipeline.subjects import Subject, subjects_in
from splatar.cli.pipeline.videos import check_scored_frames, identify
from splatar.errors import SplatarError
from splatar.settings.home import workflow_home
from splatar.settings.layers import Layer, as_layer, merge, read_layer
from splatar.settings.load import resolve
from splatar.settings.root import Settings

REQUEST_VARIABLE = "SPLATAR_REQUEST"

# Snakemake reads {name} as a wildcard and <name> as a path variable, with no way to escape either.
_UNSPELLABLE = re.compile(r"[{}<>\x00-\x1f\ud800-\udfff]|^\s|\s$")


def _spelling(name: str) -> str:
    """The subject's wildcard value: its name, or else that of a hidden link to its folder."""
    return f".link-{hashlib.sha256(os.fsencode(name)).hexdigest()[:12]}" if _UNSPELLABLE.search(name) else name


@cache  # Keeps the lock until the process ends, and lets the same process ask twice.
def _claim(results: Path) -> IO[bytes]:
    try:
        return lock(results / ".snakemake" / "splatar.lock", wait=False)
    except BlockingIOError as error:
        raise SplatarError(f"Another run is writing to {results}; wait for it, or choose another --out.") from error
    except OSError as error:
        raise SplatarError(f"Cannot write to {results}: {error.strerror}.") from error


@cache  # Most subjects share their settings.
def _resolve(layer: str) -> Settings:
    return resolve(json.loads(layer))


class Plan:
    def __init__(self, subjects: Sequence[Subject], layer: Layer, results: Path) -> None:
        self.layer, self.results = anchored(layer, resolve(layer), Path.cwd()), results
        self.variants: dict[str, Layer] = {}  # named changes of settings, for rules with a {variant} wildcard
        self.subjects = {_spelling(subject.name): subject for subject in subjects}
        self.videos = {key: identify(subject, results / subject.name) for key, subject in self.subjects.items()}
        for key, subject in self.subjects.items():
            settings = self.settings(key)
            if scored := settings.eval.frames:
                check_scored_frames(Path(subject.video), settings.split, scored)

    @classmethod
    def for_snakefile(cls, config: Mapping[str, Any]) -> "Plan":
        """What `splatar run` asks for, or else data/ with config/config.yaml; Snakemake's own config lies on top."""
        if path := os.environ.get(REQUEST_VARIABLE):
            request = json.loads(Path(path).read_bytes())
            subjects = [Subject(**subject) for subject in request["subjects"]]
            return cls(subjects, merge([request["layer"], as_layer(config)]), Path())
        data, layer = Path("data"), read_layer(workflow_home() / "config" / "config.yaml")
        return cls(subjects_in(data) if data.is_dir() else [], merge([layer, as_layer(config)]), Path("results"))

    def request(self) -> str:
        return json.dumps({"subjects": [asdict(subject) for subject in self.subjects.values()], "layer": self.layer})

    def settings(self, key: str, variant: str | None = None) -> Settings:
        layers = [self.layer, self.subjects[key].layer, self.variants[variant] if variant else {}]
        return _resolve(json.dumps(merge(layers)))

    def recipe(self, key: str, stage: str, variant: str | None = None) -> str:
        name, video = self.subjects[key].name, self.videos[key]
        return write_recipe(STAGES[stage], self.settings(key, variant), name=name, video_sha256=video.sha256)

    def link_folders(self) -> None:
        """Make the links that stand for unspellable names. Snakemake needs them before it looks for outputs."""
        for key, subject in self.subjects.items():
            link = self.results / key
            if key != subject.name and not link.is_symlink() and (self.results / subject.name).is_dir():
                link.symlink_to(subject.name)

    def start(self) -> None:
        """Take the results folder for this process, and clear away what earlier runs left."""
        _claim(self.results.resolve())
        for key, subject in self.subjects.items():
            folder = self.results / subject.name
            sweep(folder)
            sweep(folder / "work")
            for note in self._failure_notes(subject):
                note.unlink()
            self.videos[key].save(folder)
        self.link_folders()

    def _failure_notes(self, subject: Subject) -> list[Path]:
        return sorted((self.results / subject.name / "logs").glob(f"*{FAILURE_SUFFIX}"))

    def failures(self) -> dict[str, str]:
        """One sentence for each subject that failed in this run, by name."""
        notes = {subject.name: self._failure_notes(subject) for subject in self.subjects.values()}
        return {name: os.fsdecode(found[0].read_bytes()) for name, found in notes.items() if found}

    def outcome(self) -> tuple[list[str], list[str]]:
        """Lines that say where the finished subjects are, and why the others are not."""
        failures = self.failures()
        names = [subject.name for subject in self.subjects.values() if not subject.until]
        finished = [name for name in names if name not in failures and (self.results / name / "report.html").exists()]
        return (
            [f"{self.results / name}: avatar.safetensors, turntable.mp4, report.html" for name in finished],
            [f"{name}: {sentence}" if len(names) > 1 else sentence for name, sentence in failures.items()],
        )
