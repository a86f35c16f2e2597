"""Reading a BVH file."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bvhio
import numpy as np
import torch
from torch import Tensor

from splatar.errors import SplatarError
from splatar.geometry.rotations import rotation_matrices
from splatar.motion.limits import check_length, open_text

MAX_JOINTS = 2000  # A rig with a face and hair has a few hundred.
_HEADER_LENGTH = 1000 * MAX_JOINTS
_CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "xyz"]


@dataclass(frozen=True)
class Bvh:
    """J joints, each after its parent, in the file's units."""

    names: list[str]
    parents: list[int]
    offsets: Tensor  # (J, 3) from the parent, at rest
    channels: list[dict[str, int]]  # each joint's, in the file's order, with their columns
    values: Tensor  # (T, C)
    fps: float

    def lineage(self, joint: int) -> list[int]:
        """From the root down to the joint."""
        upwards = [joint]
        while self.parents[upwards[-1]] >= 0:
            upwards.append(self.parents[upwards[-1]])
        return upwards[::-1]

    def local(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """(t, J, 3, 3) rotations and (t, J, 3) offsets, relative to the parents, for some rows of `values`."""
        turns = torch.eye(3).repeat(len(values), len(self.names), 1, 1)
        offsets = self.offsets.repeat(len(values), 1, 1)
        for joint, channels in enumerate(self.channels):
            for name, column in channels.items():
                axis = "xyz".index(name[0])
                if name.endswith("position"):
                    offsets[:, joint, axis] = values[:, column]
                else:
                    turns[:, joint] @= rotation_matrices(values[:, column, None].deg2rad() * torch.eye(3)[axis])
        return turns, offsets

    def posed(self, turns: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """(..., J, 3, 3) orientations and (..., J, 3) positions in the world."""
        turns, places = turns.clone(), offsets.clone()
        for joint, parent in enumerate(self.parents[1:], 1):
            above = turns[..., parent, :, :]
            places[..., joint, :] = places[..., parent, :] + (above @ offsets[..., joint, :, None])[..., 0]
            turns[..., joint, :, :] = above @ turns[..., joint, :, :]
        return turns, places


def read_bvh(path: Path) -> Bvh:
    with open_text(path) as file:
        text = (file.read(_HEADER_LENGTH) + file.readline(_HEADER_LENGTH)).lstrip()
        if not text.startswith("HIERARCHY"):
            raise SplatarError(f"{path} is not a BVH file, which is text in UTF-8 that starts with the word HIERARCHY.")
        if not (last := re.search(r"Frame\s+Time:.*\n", text)):
            raise SplatarError(f"{path} is cut short: it ends before its first frame.")
        return _read(text[: last.end()], chain(text[last.end() :].splitlines(), file), path)


def _read(head: str, lines: Iterator[str], path: Path) -> Bvh:
    try:
        header = _parse_header(head)
        joints = _flattened(header.Root, -1, [])
        names = [[name.lower() for name in joint.Channels] for joint, _ in joints]
        if not (1e-5 < header.FrameTime < np.inf and all(len({*own} & {*_CHANNELS}) == len(own) for own in names)):
            raise ValueError
        seconds = header.FrameCount * header.FrameTime
    except (SyntaxError, ValueError, IndexError, RecursionError, OverflowError) as error:
        raise SplatarError(f"{path} is damaged: its skeleton or its frame time cannot be read.") from error
    if len(joints) > MAX_JOINTS:
        raise SplatarError(f"{path} has {len(joints)} joints; the limit is {MAX_JOINTS}.")
    check_length(path, header.FrameCount, seconds)

    columns = iter(range(count := sum(map(len, names))))
    channels = [{name: next(columns) for name in own} for own in names]
    values = _parse_frames(lines, (header.FrameCount, count), path)
    offsets = torch.tensor([list(joint.Offset) for joint, _ in joints])
    if not offsets.isfinite().all():
        raise SplatarError(f"{path} is damaged: an OFFSET is not a number.")
    _make_positions_absolute(values, channels, offsets)
    fps = 1 / header.FrameTime
    fps = float(round(fps)) if abs(fps - round(fps)) < 2e-4 * fps else fps  # 0.033333 stands for 1/30
    return Bvh([joint.Name for joint, _ in joints], [up for _, up in joints], offsets, channels, values, fps)


def _parse_header(text: str) -> Any:
    """bvhio opens only a path, in the locale's encoding, and cuts a name at its first space."""
    text = re.sub(r"(?m)^[ \t]*(ROOT|JOINT)[ \t]+(.*)", lambda line: f"{line[1]} {'_'.join(line[2].split())}", text)
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "header.bvh"
        copy.write_text(text, encoding="ascii", errors="replace")
        return bvhio.readAsBvh(str(copy), loadKeyFrames=False)


def _flattened(joint: Any, parent: int, joints: list[tuple[Any, int]]) -> list[tuple[Any, int]]:
    index = len(joints)
    joints.append((joint, parent))
    for child in joint.Children:
        _flattened(child, index, joints)
    return joints


def _parse_frames(lines: Iterator[str], shape: tuple[int, int], path: Path) -> Tensor:
    """NumPy's parser: bvhio makes an object for each joint of each frame, and never returns from a file cut short."""
    filled = filter(None, (line.strip("\x1a\0 \t\n") for line in lines))
    try:
        with warnings.catch_warnings(action="ignore"):
            values = np.loadtxt(islice(filled, max(shape[0], 0) + 1), np.float32, ndmin=2)
    except ValueError:
        values = np.empty(0, np.float32)
    if values.shape != shape or not np.isfinite(values).all():
        raise SplatarError(f"{path} is damaged or cut short: it should have {shape[0]} frames of {shape[1]} numbers.")
    return torch.from_numpy(values)


def _make_positions_absolute(values: Tensor, channels: list[dict[str, int]], offsets: Tensor) -> None:
    """Position channels usually stand in for a joint's offset, but some programs write what is added to it."""
    moved = [
        (column, float(offsets[joint, axis]))
        for joint, own in enumerate(channels)
        for axis, name in enumerate(_CHANNELS[:3])
        if joint > 0 and (column := own.get(name)) is not None
    ]
    columns, rest = [column for column, _ in moved], torch.tensor([offset for _, offset in moved])
    as_added, as_whole = ((values[0, columns] - expected).abs() < 0.1 * rest.abs() for expected in (0, rest))
    if as_added.sum() > as_whole.sum():
        values[:, columns] += rest
