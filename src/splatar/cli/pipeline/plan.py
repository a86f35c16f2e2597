"""What one run of the Snakefile is to make, and the housekeeping around it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import IO, Any

from splatar.body.files import refuse_without
from splatar.capture.layouts import recognise
from splatar.cli.drivers import DRIVER_LAYER, driving_videos
from splatar.cli.pipeline.digests import short_digest
from splatar.cli.pipeline.failures import failure, failure_notes
from splatar.cli.pipeline.folders import lock
from splatar.cli.pipeline.implied import implied_settings
from splatar.cli.pipeline.inputs import InputRecord, check_scored_frames, identify
from splatar.cli.pipeline.paths import anchored
from splatar.cli.pipeline.recipes import write_recipe
from splatar.cli.pipeline.requirements import missing_files
from splatar.cli.pipeline.stages import STAGES
from splatar.cli.pipeline.subjects import SUMMARY_CSV, SUMMARY_HTML, Subject, find_subjects, subjects_in
from splatar.errors import SplatarError
from splatar.formats.atomic import sweep
from splatar.settings.home import workflow_home
from splatar.settings.layers import Layer, as_layer, merge, read_layer
from splatar.settings.load import resolve
from splatar.settings.root import Settings

REQUEST_VARIABLE = "SPLATAR_REQUEST"
_HEADLINES = ("avatar.safetensors", "caricature/avatar.safetensors", "scene.ply", "turntable.mp4", "report.html")
_WRITTEN_IN = ("work", "logs", "animations", "exports", "studies", "variants/*")

# Snakemake reads {name} as a wildcard and <name> as a path variable, with no way to escape either. A job on a cluster
# gets its wildcards through two shells, a list with commas, and Slurm's % patterns.
_SPELLABLE = re.compile(r"\w([\w.+-]*\w)?")


def _spelling(name: str) -> str:
    """The subject's wildcard value: its name, or else that of a hidden link to its folder."""
    return name if _SPELLABLE.fullmatch(name) else f".link-{short_digest(name)[:12]}"


def driver_key(video: Path) -> str:
    """The name and wildcard value of a video that drives an animation. It may be a subject too."""
    stem = re.sub(r"\W+", "_", video.stem)[:40]
    return f"{stem}.driver-{short_digest(video.resolve())[:8]}"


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


def _settings(*layers: Layer) -> Settings:
    return _resolve(json.dumps(merge(layers)))


def _found(inputs: Sequence[Path], layer: Layer) -> list[Subject]:
    """One error lists all that is missing: inputs, and the model files that the run's settings need."""
    try:
        return find_subjects(inputs)
    except SplatarError as error:
        try:
            refuse_without(missing_files(_settings(layer)))
        except SplatarError as also:
            raise SplatarError(f"{error}\n{also}") from error
        raise


class Plan:
    """It looks at a subject's input only when asked, since each job on a cluster makes the plan anew."""

    def __init__(self, subjects: Sequence[Subject], layer: Layer, results: Path) -> None:
        self.layer, self.results = anchored(layer, _settings(layer), Path.cwd()), results
        self.variants: dict[str, Layer] = {}  # named changes of settings, for rules with a {variant} wildcard
        self.subjects = {_spelling(subject.name): subject for subject in subjects}
        for subject in subjects:
            for video in [] if subject.until else driving_videos(_settings(self.layer, subject.layer)):
                driver = Subject(driver_key(video), str(video), str(video), as_layer(DRIVER_LAYER), until="fit")
                self.subjects.setdefault(driver.name, driver)
        self._records: dict[str, InputRecord] = {}
        self._recipes: dict[tuple[str, str, str | None], str] = {}
        self._settings: dict[tuple[str, str | None], Settings] = {}

    @classmethod
    def for_inputs(cls, inputs: Sequence[Path], layer: Layer, results: Path) -> "Plan":
        return cls(_found(inputs, layer), layer, results)

    @classmethod
    def for_snakefile(cls, config: Mapping[str, Any]) -> "Plan":
        """What `splatar run` asks for, or else data/ with config/config.yaml; Snakemake's own config lies on top."""
        if path := os.environ.get(REQUEST_VARIABLE):
            request = json.loads(Path(path).read_bytes())
            subjects = [Subject(**subject) for subject in request["subjects"]]
            plan = cls(subjects, merge([request["layer"], as_layer(config)]), Path())
            plan._records = {key: InputRecord(**record) for key, record in request["records"].items()}
            return plan
        layer = merge([read_layer(workflow_home() / "config" / "config.yaml"), as_layer(config)])
        data, sheet = Path("data"), Path("data", "samples.csv")
        subjects = _found([sheet], layer) if sheet.exists() else subjects_in(data) if data.is_dir() else []
        return cls(subjects, layer, Path("results"))

    def request(self) -> str:
        subjects = [asdict(subject) for subject in self.subjects.values()]
        records = {key: asdict(self.record(key)) for key in self.subjects}
        return json.dumps({"subjects": subjects, "layer": self.layer, "records": records})

    def folder(self, key: str) -> Path:
        return self.results / self.subjects[key].name

    def avatars(self) -> list[str]:
        """The subjects that are taken through every stage."""
        return [key for key, subject in self.subjects.items() if not subject.until]

    def record(self, key: str) -> InputRecord:
        if key not in self._records:
            self._records[key] = identify(self.subjects[key], self.folder(key))
        return self._records[key]

    def settings(self, key: str, variant: str | None = None) -> Settings:
        if (key, variant) not in self._settings:
            subject = self.subjects[key]
            layers = [self.layer, subject.layer, self.variants[variant] if variant else {}]
            implied = implied_settings(Path(subject.source), _settings(*layers))
            self._settings[key, variant] = _settings(implied, *layers)
        return self._settings[key, variant]

    def recipe(self, key: str, stage: str, variant: str | None = None) -> str:
        if (asked := (key, stage, variant)) not in self._recipes:
            name, settings, content = self.subjects[key].name, self.settings(key, variant), self.record(key).sha256
            self._recipes[asked] = write_recipe(STAGES[stage], settings, name=name, video_sha256=content)
        return self._recipes[asked]

    def check(self) -> None:
        """Refuse now what would stop a later stage."""
        distinct = {id(settings): settings for settings in map(self.settings, self.subjects)}
        refuse_without(list(dict.fromkeys(item for one in distinct.values() for item in missing_files(one))))
        for key, subject in self.subjects.items():
            self.record(key)
            if scored := (settings := self.settings(key)).eval.frames:
                check_scored_frames(Path(subject.source), settings.frames, settings.split, scored)

    def has_summary(self) -> bool:
        """A batch gets a table of scores, and so does a subject with published ones."""
        layouts = [recognise(Path(self.subjects[key].source)) for key in self.avatars()[:2]]
        return len(layouts) > 1 or layouts in (["neuman"], ["xhumans"])

    def link_folders(self) -> None:
        """Make the links that stand for unspellable names. Snakemake needs them before it looks for outputs."""
        for key, subject in self.subjects.items():
            link = self.results / key
            if key != subject.name and not link.is_symlink() and self.folder(key).is_dir():
                link.symlink_to(subject.name)

    def start(self) -> None:
        """Take the results folder for this process, and clear away what earlier runs left."""
        _claim(self.results.resolve())
        self.tidy()
        for key in self.subjects:
            folder = self.folder(key)
            for note in failure_notes(folder):
                note.unlink()
            self.record(key).save(folder)
        self.link_folders()

    def tidy(self) -> None:
        """Remove what killed jobs had half written."""
        sweep(self.results)
        for folder in map(self.folder, self.subjects):
            for inner in folder, *(path for pattern in _WRITTEN_IN for path in folder.glob(pattern)):
                sweep(inner)

    def failures(self) -> dict[str, str]:
        """One sentence for each subject that failed in this run, by name."""
        return {subject.name: why for key, subject in self.subjects.items() if (why := failure(self.folder(key)))}

    def outcome(self) -> tuple[list[str], list[str]]:
        """Lines that say where the finished results are, and why the others are not."""
        failures, folders = self.failures(), [self.folder(key) for key in self.avatars()]
        finished = [
            f"{folder}: {', '.join(name for name in _HEADLINES if (folder / name).exists())}"
            for folder in folders
            if folder.name not in failures and (folder / "report.html").exists()
        ]
        if finished and self.has_summary() and (self.results / SUMMARY_CSV).exists():
            finished.append(f"{self.results}: {SUMMARY_CSV}, {SUMMARY_HTML}")
        return finished, [f"{name}: {why}" if len(self.subjects) > 1 else why for name, why in failures.items()]
