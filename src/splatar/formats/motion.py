"""A motion: poses over time, and its `.npz` file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from splatar.errors import SplatarError
from splatar.formats.archives import open_archive
from splatar.formats.atomic import atomic_file
from splatar.formats.skeleton import JOINT, JOINT_COUNT, SIDES
from splatar.formats.tensors import check_finite, to_device

MOTION_VERSION = 1
USUAL_LEG_LENGTH = 0.8  # metres; about that of SMPL's mean shape


@dataclass(frozen=True)
class Pose:
    """One pose, or a batch of them. All-zero rotations are SMPL-X's T-pose with flat hands."""

    rotations: Tensor  # (..., 55, 3) axis-angle, each relative to its parent, radians
    translation: Tensor  # (..., 3) the pelvis joint's position, metres
    expression: Tensor  # (..., E) weights of the body model's expressions

    def __getitem__(self, index: int | slice | Tensor | list[int] | None) -> "Pose":
        return Pose(self.rotations[index], self.translation[index], self.expression[index])

    def __len__(self) -> int:
        return len(self.translation)

    def to(self, device: torch.device | str) -> "Pose":
        return to_device(self, device)

    def replaced(self, rows: Tensor, others: "Pose") -> "Pose":
        """This batch with `others` in its `rows`."""
        return Pose(*(values.index_put((rows,), getattr(others, name)) for name, values in vars(self).items()))

    @staticmethod
    def concatenate(batches: "list[Pose]") -> "Pose":
        return Pose(*(torch.cat(parts) for parts in zip(*(vars(batch).values() for batch in batches), strict=True)))


@dataclass(frozen=True)
class Motion:
    poses: Pose  # a batch of T
    frames: Tensor  # (T,) rising source-frame indices; pose t happens at frames[t] / fps seconds
    fps: float
    expression_names: tuple[str, ...]
    leg_length: float = USUAL_LEG_LENGTH  # of whoever moves; another body's steps are scaled by it

    def select(self, index: slice | Tensor | list[int]) -> "Motion":
        return replace(self, poses=self.poses[index], frames=self.frames[index])

    def to(self, device: torch.device | str) -> "Motion":
        return to_device(self, device)

    def save(self, path: Path | str) -> None:
        check_finite(vars(self.poses).values(), path)
        with atomic_file(Path(path)) as partial, partial.open("wb") as file:
            np.savez_compressed(
                file,
                splatar_motion_version=MOTION_VERSION,
                rotations=self.poses.rotations.numpy(force=True),
                translation=self.poses.translation.numpy(force=True),
                expression=self.poses.expression.numpy(force=True),
                expression_names=np.array(self.expression_names),
                frames=self.frames.numpy(force=True),
                fps=self.fps,
                leg_length=self.leg_length,
            )

    @staticmethod
    def load(path: Path | str) -> "Motion":
        with open_archive(path, "motion") as file:
            if (version := int(file["splatar_motion_version"])) != MOTION_VERSION:
                raise SplatarError(f"{path} has motion format {version}; this splatar reads {MOTION_VERSION}.")
            frames, fps = torch.from_numpy(file["frames"]).long().flatten(), float(file["fps"])
            legs = float(file.get("leg_length", USUAL_LEG_LENGTH))
            names = tuple(map(str, file["expression_names"]))
            shapes = {"rotations": (JOINT_COUNT, 3), "translation": (3,), "expression": (len(names),)}
            parts = [torch.from_numpy(file[key]).float().reshape(len(frames), *shape) for key, shape in shapes.items()]
        finite = all(part.isfinite().all() for part in parts)
        if not (0 < fps < np.inf and 0 < legs < np.inf and (frames.diff() > 0).all() and finite):
            raise SplatarError(
                f"{path} cannot be played: it needs finite poses, rising frames, and a positive fps and leg_length."
            )
        return Motion(Pose(*parts), frames, fps, names, legs)


def leg_length(joints: Tensor) -> float:
    """From hip to knee to ankle, the mean of both sides, given the (55 or more, 3) joints in any pose."""
    legs = joints[torch.tensor([[JOINT[f"{side}_{name}"] for name in ("hip", "knee", "ankle")] for side in SIDES])]
    return float(legs.diff(dim=1).norm(dim=-1).sum() / 2)
