"""Tables for spreadsheets."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from splatar.formats.atomic import atomic_file


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """The columns come in the order in which they first appear. The byte order mark tells Excel that it is UTF-8."""
    with atomic_file(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows({column: _inert(value) for column, value in row.items()} for row in rows)
