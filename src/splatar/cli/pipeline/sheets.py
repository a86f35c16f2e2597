"""Sample sheets: a row for each subject, with its input, perhaps its name, and any settings of its own."""

import csv
import io
import re
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from splatar.cli.pipeline.paths import anchored
from splatar.errors import SplatarError
from splatar.settings.layers import Layer, as_layer, merge, parse_override
from splatar.settings.load import resolve

SHEET_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".numbers"}
MAX_ROWS = 10_000
_MAX_BYTES = 16 << 20
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


class Row(NamedTuple):
    place: str  # for messages
    source: Path
    name: str  # or empty
    layer: Layer


def _text(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise SplatarError(f"{path} is larger than {_MAX_BYTES >> 20} MB, the limit for a sample sheet.")
    try:
        if b"\0" in (data := path.read_bytes()):
            raise UnicodeError
        return data.decode("utf-8-sig")
    except UnicodeError as error:
        raise SplatarError(f"{path} is not text in UTF-8; save it as 'CSV UTF-8'.") from error


def _table(path: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The separator, the columns' names, and the numbered rows below them. A title may stand above the names."""
    text = _text(path)
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise SplatarError(f"{path} is not a table, from line {reader.line_num} on: {error}.") from error
        for index, (_, cells) in enumerate(rows):
            if "input" in (columns := [cell.lower() for cell in cells]):
                return separator, columns, [row for row in rows[index + 1 :] if any(row[1]) and row[1] != cells]
    raise SplatarError(f"{path} needs a column named 'input'; its others are 'subject', 'notes' and settings.")


def _setting(column: str, cell: str, separator: str) -> Layer:
    if cell.startswith(("[", "{")):
        return parse_override(f"{column}={cell}")
    if (grouped := _GROUPED.fullmatch(cell)) and (grouped[1] == "," or separator == ";" or cell.endswith("000")):
        raise SplatarError(f"{column} is {cell}, which can be read two ways; leave out the thousands' mark.")
    return as_layer({column: cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell})


def _row(columns: list[str], cells: list[str], separator: str, folder: Path) -> tuple[Path, str, Layer]:
    values = {column: cell for column, cell in zip_longest(columns, cells, fillvalue="") if cell and column != "notes"}
    if "" in values:
        raise SplatarError(f"{values['']!r:.80} stands in no named column; a value with {separator!r} needs quotes.")
    if "input" not in values:
        raise SplatarError("It names no input.")
    source, name = values.pop("input").replace("\\", "/"), values.pop("subject", "")
    layer = merge(_setting(column, cell, separator) for column, cell in values.items())
    settings = resolve(layer)
    try:
        return folder / Path(source).expanduser(), name, anchored(layer, settings, folder.absolute())
    except RuntimeError as error:
        raise SplatarError("A path in it starts with ~ and no user's name; write ./~ for a file so named.") from error


def read_sheet(path: Path) -> list[Row]:
    """Paths start at the sheet's folder. An empty cell leaves the run's setting as it is."""
    separator, columns, table = _table(path)
    if twice := next((column for column, count in Counter(columns).items() if column and count > 1), None):
        raise SplatarError(f"{path} has two columns named {twice!r}.")
    table = [(line, cells) for line, cells in table if not cells[0].startswith("#")]
    if not 0 < len(table) <= MAX_ROWS:
        raise SplatarError(f"{path} lists {len(table)} subjects; it may list from 1 to {MAX_ROWS}.")
    rows = []
    for line, cells in table:
        place = f"{path}, line {line}"
        try:
            rows.append(Row(place, *_row(columns, cells, separator, path.parent)))
        except SplatarError as error:
            hint = " Remarks go in a column named 'notes'." if str(error).startswith("There is no setting") else ""
            raise SplatarError(f"{place}: {error}{hint}") from error
    return rows
