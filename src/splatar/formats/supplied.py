"""What a dataset supplies beside its images. It lies in `supplied/` in the capture's folder, at the capture's size."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from splatar.formats.archives import open_archive

SUPPLIED_FOLDER = "supplied"

MASKS = "masks"  # a folder with each view's `png_name`: grey, 255 on the person
SCORING_MASKS = "scoring_masks"  # likewise: the dataset's own, which its published scores use
DEPTH = "depth"  # a folder with STEM.npy for each held-out view: (H, W) metres, 0 off the person
CAMERAS = "cameras.json"  # `Cameras`
KEYPOINTS = "keypoints.npy"  # (N, 133, 3) COCO-WholeBody x, y (pixel centres at +0.5) and score; 0 where missing
POSES = "poses.npz"  # `SmplxValues`, fitted
FIRST_POSES = "first_poses.npz"  # `SmplxValues`, from Hand4Whole
FIRST_FACES = "first_faces.npz"  # `FlameValues`, from DECA


def supplied(frames: Path, name: str) -> Path | None:
    """The file or folder `name`, one of those above, if the capture in `frames` came with it."""
    path = frames / SUPPLIED_FOLDER / name
    return path if path.exists() else None


@dataclass(frozen=True)
class SmplxValues:
    """SMPL-X's own parameters for each of a capture's N views, as the dataset has them."""

    rotations: np.ndarray  # (N, 55, 3) axis-angle, in SMPL-X's order; the hands are relative to the relaxed mean
    transl: np.ndarray  # (N, 3) metres, added after skinning: not the pelvis's position. Zero in first poses.
    expression: np.ndarray  # (N, E): 10 of SMPL-X's own, or 50 of FLAME 2020's
    valid: np.ndarray  # (N,) whether the view has values; the other rows are zero
    betas: np.ndarray  # (B,)
    gender: str  # male, female or neutral
    space: str  # "world", that of the supplied cameras, or "camera", each view's own
    face_offset: np.ndarray | None = None  # (10475, 3) added to the template
    joint_offset: np.ndarray | None = None  # (55, 3) added to the rest joints

    def save(self, path: Path) -> None:
        np.savez(path, **{name: value for name, value in vars(self).items() if value is not None})

    @staticmethod
    def load(path: Path) -> "SmplxValues":
        with open_archive(path, "SMPL-X values") as file:
            return SmplxValues(**{**file, "gender": str(file["gender"]), "space": str(file["space"])})


@dataclass(frozen=True)
class FlameValues:
    """FLAME 2020's parameters for each of a capture's N views."""

    rotations: np.ndarray  # (N, 5, 3) axis-angle: root (in DECA's axes), neck, jaw, left eye, right eye
    expression: np.ndarray  # (N, 50)
    valid: np.ndarray  # (N,) whether a face was found; the other rows are zero
    shape: np.ndarray  # (100,)

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @staticmethod
    def load(path: Path) -> "FlameValues":
        with open_archive(path, "FLAME values") as file:
            return FlameValues(*(file[field.name] for field in fields(FlameValues)))
