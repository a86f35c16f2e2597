"""Read the SMPL-X and FLAME downloads, and check that they are the versions that splatar needs."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor

from splatar.body.files import ModelFiles
from splatar.errors import SplatarError
from splatar.formats.pickles import load_pickle
from splatar.formats.skeleton import JOINT_COUNT, JOINT_PARENTS, SIDES

SHAPES, FLAME_CODES = 100, 50
FLAME_JOINTS = ("pelvis", "head", "jaw", "left_eye", "right_eye")  # which of the 55 stands for each of FLAME's
# Vertices of SMPL-X's mesh. The lips' go round the mouth from one corner.
LIPS = (2844, 2855, 8977, 1740, 1730, 1789, 8953, 2892)
HEAD_POINTS = {"nose": 9120, "left_eye": 9448, "right_eye": 9929, "left_ear": 6, "right_ear": 616}
TIPS = {
    **{"left_foot_index": 5770, "left_heel": 8846, "right_foot_index": 8463, "right_heel": 8635},
    **{f"left_hand_{4 * finger}": tip for finger, tip in enumerate((5361, 4933, 5058, 5169, 5286), 1)},
    **{f"right_hand_{4 * finger}": tip for finger, tip in enumerate((8079, 7669, 7794, 7905, 8022), 1)},
}
_FIRST_EXPRESSION, _DIRECTIONS = 300, 400


@dataclass(frozen=True)
class Model:
    """What SMPL-X and FLAME have in common, in metres."""

    template: Tensor  # (V, 3)
    faces: Tensor  # (F, 3)
    shapes: Tensor  # (100, V, 3)
    expressions: Tensor  # (100, V, 3)
    correctives: Tensor  # (9 * (J - 1), V, 3)
    regressor: Tensor  # (J, V)
    weights: Tensor  # (V, J)


@dataclass(frozen=True)
class Spots:
    """Places on a mesh."""

    corners: Tensor  # (..., 3) vertex indices
    barycentric: Tensor  # (..., 3)

    def __getitem__(self, index: Any) -> "Spots":
        return Spots(self.corners[index], self.barycentric[index])

    def blend(self, values: Tensor) -> Tensor:
        """(..., C) from (V, C)."""
        return (values[self.corners] * self.barycentric[..., None]).sum(-2)


@dataclass(frozen=True)
class Assets:
    smplx: Model
    flame: Model
    head_vertices: Tensor  # (H,) SMPL-X's vertex for each of FLAME's
    hand_vertices: dict[str, Tensor]  # by side
    hand_means: Tensor  # (30, 3)
    corner_uvs: Tensor  # (F, 3, 2), zero if the file has none
    inner_face: Spots  # (51,) the face's landmarks, without the jawline
    jawline: Spots  # (79, 17) for turns of 0 to 39 degrees to the right, then 1 to 39 to the left
    moved: Tensor | None  # (H,) by the expressions of FLAME 2019


def read_assets(files: ModelFiles) -> Assets:
    with _reading(files.flame, "FLAME 2020"):
        flame = _model(load_pickle(files.flame), len(FLAME_JOINTS))
    with _reading(files.smplx, "SMPL-X 1.1"), np.load(files.smplx, allow_pickle=False) as file:
        smplx = _model(file, JOINT_COUNT)
        count = len(smplx.template)
        if tuple(file["kintree_table"][0, 1:]) != JOINT_PARENTS[1:] or count <= max(HEAD_POINTS.values()):
            raise ValueError("another skeleton or mesh")
        means = torch.cat([_numbers(file[f"hands_mean{side[0]}"], 15, 3) for side in SIDES])
        inner, jawline = (
            Spots(
                smplx.faces[_indices(file[f"{prefix}_faces_idx"], len(smplx.faces)).view(size)],
                _numbers(file[f"{prefix}_bary_coords"], *size, 3),
            )
            for prefix, size in (("lmk", (51,)), ("dynamic_lmk", (79, 17)))
        )
        uvs = torch.zeros(len(smplx.faces), 3, 2)
        if "vt" in file and "ft" in file:
            places = _numbers(file["vt"], -1, 2)
            uvs = places[_indices(file["ft"], len(places))].view_as(uvs)
    with _reading(files.head_vertices, "the list of FLAME's vertices in SMPL-X"):
        head = _indices(load_pickle(files.head_vertices), count).view(len(flame.template))
        if not torch.isin(torch.cat([inner.corners, jawline.corners.flatten(0, 1)]), head).all():
            raise ValueError("the face lies outside it")
    with _reading(files.hand_vertices, "the list of MANO's vertices in SMPL-X"):
        listed = load_pickle(files.hand_vertices)
        hands = {side: _indices(listed[f"{side}_hand"], count) for side in SIDES}
    moved = None
    if files.flame_2019:
        with _reading(files.flame_2019, "FLAME 2019"):
            old = _model(load_pickle(files.flame_2019), len(FLAME_JOINTS))
            moved = old.expressions[:FLAME_CODES].ne(0).any(0).any(1).view(len(head))
    return Assets(smplx, flame, head, hands, means, uvs, inner, jawline, moved)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, LookupError, ValueError, TypeError, RuntimeError, BadZipFile, zlib.error) as error:
        raise SplatarError(f"{path} is damaged, or is not {kind}.") from error


def _model(arrays: Mapping[str, Any], joints: int) -> Model:
    template = _numbers(arrays["v_template"], -1, 3)
    count = len(template)
    directions = _numbers(arrays["shapedirs"], count, 3, _DIRECTIONS).permute(2, 0, 1)
    return Model(
        template,
        _indices(arrays["f"], count).view(-1, 3),
        directions[:SHAPES].contiguous(),
        directions[_FIRST_EXPRESSION:].contiguous(),
        _numbers(arrays["posedirs"], count, 3, 9 * (joints - 1)).permute(2, 0, 1).contiguous(),
        _numbers(arrays["J_regressor"], joints, count),
        _numbers(arrays["weights"], count, joints),
    )


def _numbers(array: Any, *shape: int) -> Tensor:
    return torch.from_numpy(np.asarray_chkfinite(array, np.float32).reshape(shape))


def _indices(array: Any, limit: int) -> Tensor:
    indices = torch.from_numpy(np.asarray(array).astype(np.int64))
    if indices.min() < 0 or indices.max() >= limit:
        raise ValueError("an index out of range")
    return indices
