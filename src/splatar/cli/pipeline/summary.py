"""Gathering a plan's results for its table of scores."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from splatar.cli.pipeline.digests import short_digest
from splatar.cli.pipeline.failures import failure
from splatar.cli.pipeline.plan import Plan
from splatar.cli.pipeline.sources import source_digest
from splatar.cli.pipeline.subjects import SUMMARY_CSV, SUMMARY_HTML
from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.settings.layers import merge
from splatar.settings.load import DEFAULT_PRESET, resolve

_MODULE = "splatar.evaluate.summary"
# Subjects whose settings differ only in these may share a mean.
_OF_THE_SUBJECT: dict[str, Any] = {"subject": True, "split": True, "eval": {"frames"}, "body": {"gender"}}


def summary_stamp(plan: Plan) -> Path:
    """An output of the table's rule. Its name makes a table of other subjects, or by other code, out of date."""
    return plan.results / ".snakemake" / f"summary-{short_digest(json.dumps([source_digest(_MODULE), plan.avatars()]))}"


def summarise(plan: Plan, unfinished: Collection[str] = ()) -> None:
    """Write the table. The `unfinished` subjects may hold scores of other settings, which are left out."""
    from splatar.evaluate.scores import METRICS_FILE, Metrics
    from splatar.evaluate.summary import Entry, write_summary

    entries, unscored = [], {}
    for key in plan.avatars():
        subject, folder, settings = plan.subjects[key], plan.folder(key), plan.settings(key)
        if key in unfinished:
            unscored[subject.name] = failure(folder) or "The run ended before it was scored."
            continue
        try:
            metrics = Metrics.load(folder / "eval" / METRICS_FILE)
            capture = Capture.load(folder / "work" / "frames" / CAPTURE_FILE)
        except SplatarError as error:
            unscored[subject.name] = str(error)
            continue
        if not metrics.protocols:
            unscored[subject.name] = "No held-out frame shows the person."
        else:
            # Without what the dataset implies: the paper's schedule differs with each sequence's length.
            asked = merge([plan.layer, subject.layer])
            preset = asked.get("preset") or DEFAULT_PRESET
            method = resolve(asked).model_dump_json(exclude=_OF_THE_SUBJECT)
            own_split = settings.split.test_frames is None
            label = f"{preset} preset, {settings.stack} stack"
            entries.append(Entry(subject.name, Path(subject.origin).name, label, method, own_split, capture, metrics))
    for stamp in summary_stamp(plan).parent.glob("summary-*"):
        stamp.unlink()
    write_summary(entries, unscored, plan.results / SUMMARY_CSV, plan.results / SUMMARY_HTML)
