"""One table for a batch: each subject's scores, with the published ones beside those that are comparable."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from splatar.evaluate.published import PUBLISHED, Published
from splatar.evaluate.scores import Metrics
from splatar.formats.atomic import write_text
from splatar.formats.capture import Capture
from splatar.formats.tables import write_csv

_DIGITS = {"psnr": 2, "inside": 2, "depth_mm": 2}


@dataclass(frozen=True)
class Entry:
    """A subject that has been scored."""

    name: str
    original: str  # its input's name, which is what the paper calls it
    method: str  # its preset and stack
    settings: str  # equal for subjects that may share a mean
    own_split: bool  # whether the input, and not a setting, chose the held-out frames
    capture: Capture
    metrics: Metrics

    def departure(self, protocol: str) -> str | None:
        """Why this protocol's scores cannot stand beside published ones."""
        if not self.own_split:
            return "other frames were held out"
        if self.capture.source_size:
            return "the frames were scaled down"
        if len(self.metrics.protocols[protocol].frames) < len(self.capture.test_views()):
            return "not every test frame was scored"
        return None


@dataclass(frozen=True)
class Row:
    subject: str
    dataset: str
    method: str
    protocol: str
    frames: int
    scores: dict[str, float]
    published: dict[str, float]
    note: str
    link: str | None = None


def _row(subject: str, entries: Sequence[Entry], protocol: str, paper: Published | None, link: str | None) -> Row:
    """The mean over `entries`, each of which counts once."""
    results = [entry.metrics.protocols[protocol] for entry in entries]
    shared = [metric for metric in results[0].mean if all(metric in result.mean for result in results)]
    scores = {metric: fmean(result.mean[metric] for result in results) for metric in shared}
    published, note = {}, ""
    if paper and (why := next(filter(None, (entry.departure(protocol) for entry in entries)), None)):
        note = f"Not comparable with ExAvatar's {paper.table}: {why}."
    elif paper:
        published, note = paper.scores, f"ExAvatar, {paper.table}"
    frames, first = sum(len(result.frames) for result in results), entries[0]
    return Row(subject, first.capture.layout, first.method, protocol, frames, scores, published, note, link)


def _published(entries: Sequence[Entry], protocol: str) -> Published | None:
    wanted = (entries[0].capture.layout, tuple(sorted(entry.original for entry in entries)), protocol)
    return next((paper for paper in PUBLISHED if (paper.layout, paper.subjects, paper.protocol) == wanted), None)


def _pools(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """The sets of subjects that get a mean: those of one layout and the same settings, and the paper's among them."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.capture.layout, entry.settings].append(entry)
    for (layout, _), group in groups.items():
        by_original = {entry.original: entry for entry in group}
        for subjects in dict.fromkeys(paper.subjects for paper in PUBLISHED if paper.layout == layout):
            if 1 < len(subjects) < len(group) and set(subjects) <= set(by_original):
                yield [by_original[subject] for subject in subjects]
        if len(group) > 1:
            yield group


def score_rows(entries: Sequence[Entry]) -> list[Row]:
    """A row for each subject and protocol, and then the means."""
    rows = [
        _row(entry.name, [entry], protocol, _published([entry], protocol), quote(entry.name, errors="surrogateescape"))
        for entry in entries
        for protocol in entry.metrics.protocols
    ]
    for pool in _pools(entries):
        names = [entry.name for entry in pool]
        label = f"mean of {', '.join(names)}" if len(pool) <= 6 else f"mean of {len(pool)}: {names[0]} to {names[-1]}"
        shared = [name for name in pool[0].metrics.protocols if all(name in entry.metrics.protocols for entry in pool)]
        rows += [_row(label, pool, protocol, _published(pool, protocol), None) for protocol in shared]
    return rows


def _figure(value: float, metric: str) -> str:
    return f"{value:.{_DIGITS.get(metric, 4)}f}"


def write_summary(entries: Sequence[Entry], unscored: dict[str, str], csv: Path, html: Path) -> None:
    """`unscored` has a sentence for each subject that failed or has no scores, by name."""
    rows = score_rows(entries)
    columns = ["subject", "dataset", "method", "protocol", "frames"]
    for metric in dict.fromkeys(metric for row in rows for metric in row.scores):
        columns += [metric, *([f"published_{metric}"] if any(metric in row.published for row in rows) else [])]
    records: list[dict[str, Any]] = [
        vars(row)
        | {metric: round(value, _DIGITS.get(metric, 4)) for metric, value in row.scores.items()}
        | {f"published_{metric}": value for metric, value in row.published.items()}
        for row in rows
    ]
    records += [{"subject": name, "note": why} for name, why in unscored.items()]
    write_csv(csv, [{column: record.get(column, "") for column in [*columns, "note"]} for record in records])

    descriptions = {name: p.description for entry in entries for name, p in entry.metrics.protocols.items()}
    tables = [(name, text, [row for row in rows if row.protocol == name]) for name, text in descriptions.items()]
    tables.sort(key=lambda table: not any(row.published for row in table[2]))
    pages = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("summary.html").render(
        tables=tables, unscored=unscored, scored=len(entries), figure=_figure
    )
    write_text(html, page.encode(errors="replace").decode())
