"""ARKit's expression weights, in the CSV file that Live Link Face saves."""

import csv
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from splatar.body.expressions import ARKIT_NAMES
from splatar.errors import SplatarError
from splatar.formats.motion import Motion, Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT
from splatar.geometry.rotations import rotation_vectors
from splatar.motion.limits import MAX_POSES, check_length, open_text
from splatar.motion.playback import resampled
from splatar.motion.turns import from_euler

_TIMECODE = re.compile(r"(\d{1,3}):(\d\d?):(\d\d?)[:;](\d{1,3}(?:\.\d*)?)")  # hours, minutes, seconds, frames
_RATES = (24, 25, 30, 48, 50, 60, 120)
_USUAL_RATE = 60
_HEAD = ("headPitch", "headYaw", "headRoll")  # radians
_DAY = 86_400
_TICKS = 6000  # a second
_GAZE = 0.6  # radians for an eyeLook weight of one


def load_livelink(path: Path) -> Motion:
    """Only the head, the eyes and the expression move."""
    try:
        with open_text(path) as file:
            names, timecodes, rows = _read_rows(file, path)
    except csv.Error as error:
        raise SplatarError(f"{path} is not a table: {error}.") from error
    seconds = _seconds(timecodes)
    if (seconds.diff() < 0).any():
        raise SplatarError(f"{path} cannot be played: its timecodes run backwards.")
    check_length(path, len(rows), float(seconds[-1]))
    ticks = (seconds * _TICKS).round().long()
    fresh = ticks.diff(prepend=torch.tensor([-1])) > 0
    values, ticks = rows[fresh], ticks[fresh]
    if not values.isfinite().all() or values.abs().max() > 4:
        raise SplatarError(f"{path} cannot be played: Live Link Face's weights lie between 0 and 1, and these do not.")

    def column(name: str) -> Tensor:
        return values[:, names.index(name)] if name in names else torch.zeros(len(values))

    rotations = torch.zeros(len(values), JOINT_COUNT, 3)
    head = torch.stack([column(name) for name in _HEAD], 1) * torch.tensor([-1, -1, 1])
    rotations[:, JOINT["head"]] = rotation_vectors(from_euler("xyz", head))
    # The eyes' own columns say the same as these weights, but for the eye on the other side.
    for side, outward in ("Left", 1), ("Right", -1):
        eye = rotations[:, JOINT[f"{side.lower()}_eye"]]
        eye[:, 0] = _GAZE * (column(f"eyeLookDown{side}") - 0.75 * column(f"eyeLookUp{side}"))
        eye[:, 1] = _GAZE * outward * (column(f"eyeLookOut{side}") - column(f"eyeLookIn{side}"))
    weights = [index for index, name in enumerate(names) if name not in _HEAD]
    poses = Pose(rotations, torch.zeros(len(values), 3), values[:, weights])
    fps = min(max(round(_TICKS / float(ticks.diff().median())), 1), 60) if len(ticks) > 1 else _USUAL_RATE
    return resampled(Motion(poses, ticks, _TICKS, tuple(names[index] for index in weights)), fps)


def _read_rows(lines: Iterator[str], path: Path) -> tuple[list[str], Tensor, Tensor]:
    """The columns' names as ARKit spells them, and (T, 4) timecodes and (T, C) values of the rows that show a face."""
    # A title may stand above the names. Where the decimal mark is a comma, a spreadsheet writes semicolons.
    found = ((number, line) for number, line in enumerate(lines, 1) if "timecode" in line.lower())
    above, line = next(found, (0, ""))
    separator = max(",;\t", key=line.count)
    header = ["".join(name.lower().split()) for name in next(csv.reader([line], delimiter=separator))]
    columns = {name: header.index(name.lower()) for name in (*ARKIT_NAMES, *_HEAD) if name.lower() in header}
    if "timecode" not in header or not columns:
        raise SplatarError(
            f"{path} is not a Live Link Face file, which is text in UTF-8 with columns named Timecode and as in ARKit."
        )
    timecodes, values, width = array("d"), array("f"), max(index for index, name in enumerate(header, 1) if name)
    for number, cells in enumerate(csv.reader(lines, delimiter=separator), above + 1):
        row = [cell.strip() for cell in cells]
        if not any(row) or (row[1:2] == ["0"] and not any(row[2:])):  # The face was lost.
            continue
        try:
            if len(row) < width or any(row[width:]) or not (time := _TIMECODE.fullmatch(row[header.index("timecode")])):
                raise ValueError
            values.extend([float(row[column].replace(",", ".")) for column in columns.values()])
        except ValueError:
            raise SplatarError(
                f"{path} is damaged or cut short: line {number} needs a timecode, and a number for each name."
            ) from None
        timecodes.extend(map(float, time.groups()))
        if len(timecodes) > 4 * MAX_POSES:
            raise SplatarError(f"{path} has more than {MAX_POSES:,} poses, which is the limit.")
    if not values:
        raise SplatarError(f"{path} shows no face.")
    times, rows = (torch.from_numpy(np.asarray(flat)) for flat in (timecodes, values))
    return list(columns), times.view(-1, 4), rows.view(-1, len(columns))


def _seconds(timecodes: Tensor) -> Tensor:
    """(T,) from the start, for (T, 4). The file does not state its rate, but the count of frames wraps round at it."""
    whole, frames = timecodes[:, :3] @ timecodes.new_tensor([3600, 60, 1]), timecodes[:, 3]
    whole += _DAY * (whole.diff(prepend=whole[:1]) < -_DAY / 2).cumsum(0)
    lowest = 0 if whole[-1] > whole[0] else _USUAL_RATE
    rate = next((rate for rate in _RATES if rate >= lowest and rate > frames.max()), 1000)
    seconds = whole + frames / rate
    return seconds - seconds[0]
