"""Files in the formats of the SMPL-X and FLAME downloads, made from the default body. They hold none of their data."""

import pickle
import sys
import types
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.spatial import KDTree

from splatar.body.files import model_files
from splatar.body.model import BodyModel
from splatar.body.smplx import bake_smplx
from splatar.body.smplx.assets import HEAD_POINTS, LIPS, TIPS
from splatar.cli.pipeline.cache import baked_body
from splatar.formats.landmarks import FACE_68, LANDMARK, LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_PARENTS, SIDES
from splatar.geometry.meshes import vertex_normals
from splatar.settings.body import BodySettings

PELVIS = torch.tensor([0.003, -0.35, 0.012])
FLAME_JOINTS = [JOINT[name] for name in ("neck", "head", "jaw", "left_eye", "right_eye")]
FLAME_PARENTS = (-1, 0, 1, 1, 1)
_INNER_LIPS = (78, 82, 13, 312, 308, 317, 14, 87)


class Ch:
    """It pickles as chumpy's arrays do."""

    __module__ = "chumpy.ch"

    def __init__(self, array):
        self.x, self._dirty_vars, self._itr = array, set(), None


@dataclass(frozen=True)
class StandIn:
    scratch: TemporaryDirectory
    folder: Path
    flame_arrays: dict
    baked: Path
    body: BodyModel


@cache
def stand_in():
    """The downloads and their bake, made once, outside the user's cache."""
    scratch = TemporaryDirectory()
    folder, baked = Path(scratch.name) / "modèles téléchargés", Path(scratch.name) / "smplx.safetensors"
    flame = write_downloads(BodyModel.load(baked_body()), folder)
    bake_smplx(model_files(BodySettings(model="smplx", folder=folder)), "male", baked_body(), baked)
    return StandIn(scratch, folder, flame, baked, BodyModel.load(baked))


def write_downloads(anny, folder):
    """Returns FLAME's arrays, which the oracle cannot read from a chumpy pickle."""
    smplx, head, hands = _smplx(anny)
    flame = _flame(anny, smplx, head)
    for name in ("models/smplx", "FLAME2020", "smplx_mano_flame_correspondences"):
        (folder / name).mkdir(parents=True)
    np.savez(folder / "models/smplx/SMPLX_MALE.npz", **smplx, joint2num=np.array(dict(JOINT)))
    np.save(folder / "smplx_mano_flame_correspondences/SMPL-X__FLAME_vertex_ids.npy", head.numpy())
    (folder / "smplx_mano_flame_correspondences/MANO_SMPLX_vertex_ids.pkl").write_bytes(pickle.dumps(hands, 2))
    stored = flame | {"shapedirs": Ch(flame["shapedirs"]), "J_regressor": sparse.csc_matrix(flame["J_regressor"])}
    with patch.dict(sys.modules, {"chumpy": types.ModuleType("chumpy"), "chumpy.ch": sys.modules[__name__]}):
        (folder / "FLAME2020/generic_model.pkl").write_bytes(pickle.dumps(stored | {"bs_style": "lbs"}, 2))
    return flame


def _smplx(anny):
    random = torch.Generator().manual_seed(0)
    zero = Pose(torch.zeros(55, 3), PELVIS, torch.zeros(52))
    transforms = anny.rig.bone_transforms(anny.joints, zero)
    joints = (transforms @ F.pad(anny.joints, (0, 1), value=1.0)[..., None])[:55, :, 0]
    everything = anny.posed(anny.template, anny.joints, zero)
    gaping = Pose(zero.rotations, PELVIS, torch.eye(52)[anny.rig.expression_names.index("jawOpen")])
    opened, open_marks = (f(anny.template, anny.joints, gaping) for f in (anny.posed, anny.posed_landmarks))
    order = _order(anny, opened, open_marks)
    places = torch.full((len(everything),), -1).index_copy(0, order, torch.arange(len(order)))
    whole = (places[anny.faces] >= 0).all(1)
    template, faces, opened = everything[order], places[anny.faces[whole]], opened[order]

    weights = anny.weights[order] @ F.one_hot(torch.cat([torch.arange(55), anny.rig.parents[55:]])).float()
    swung = torch.linalg.cross(torch.eye(3)[:1], template - joints[JOINT["jaw"]])
    swung /= anny.rig.jaw_to_expression[0].sum()
    jaw = (((opened - template) * swung).sum(1) / swung.square().sum(1).clamp(min=1e-4) * 1.3).clamp(0, 1)
    weights[:, JOINT["jaw"]] = jaw * weights[:, JOINT["head"]]
    weights[:, JOINT["head"]] *= 1 - jaw

    shapes = torch.stack([anny.posed(*anny.shaped(row), zero) - everything for row in torch.eye(140)[:100]])[:, order]
    shapes += (
        0.01
        * torch.randn(100, 1, 3, generator=random)
        * torch.tensor([0.1, 1, 0.1])
        / torch.arange(1, 101)[:, None, None]
    )
    head = (anny.regions["head"] | anny.regions["neck"])[order].nonzero()[:, 0]
    head = head[torch.randperm(len(head), generator=random)]
    codes = _expressions(anny)[:, order]
    mix = torch.linalg.qr(torch.randn(100, 100, generator=random))[0]
    normals = vertex_normals(template, faces)
    correctives = 0.002 * torch.randn(54, 9, 1, 1, generator=random) * (weights.T[1:, :, None] * normals)[:, None]

    skin = ~anny.regions["eyes"][order][faces].any(1)
    face = open_marks[LANDMARK_GROUPS["face"]][list(FACE_68)]
    turns = torch.tensor([*range(0, -40, -1), *range(1, 40)]).deg2rad()[:, None]
    # The far side of the jawline slides forwards as the head turns.
    slide = (turns * face[:17, 0]).clamp(min=0)[..., None] * torch.tensor([0, 0, 0.7])
    inner, jawline = (_embedded(opened, faces, skin, points) for points in (face[17:], face[:17] + slide))
    means = anny.rig.rest_pose[25:] + 0.03 * torch.randn(30, 3, generator=random)
    arrays = {
        "v_template": template.double(),
        "shapedirs": torch.cat([shapes, 0.1 * shapes, -0.1 * shapes, torch.tensordot(mix, codes, 1)]).permute(1, 2, 0),
        "posedirs": correctives.flatten(0, 1).permute(1, 2, 0),
        "J_regressor": _regressor(template, joints).double(),
        "weights": weights.double(),
        **{f"hands_mean{side}": mean.flatten() for side, mean in zip("lr", means.split(15), strict=True)},
        **{f"hands_components{side}": torch.eye(45) for side in "lr"},
        **{"lmk_faces_idx": inner[0].int(), "lmk_bary_coords": inner[1]},
        **{"dynamic_lmk_faces_idx": jawline[0], "dynamic_lmk_bary_coords": jawline[1]},
        **{"vt": anny.corner_uvs[whole].flatten(0, 1), "ft": torch.arange(faces.numel()).view(-1, 3)},
    }
    arrays = {name: array.numpy() for name, array in arrays.items()}
    arrays |= {"f": faces.numpy().astype(np.uint32), "kintree_table": _kintree(JOINT_PARENTS)}
    hands = {f"{side}_hand": anny.regions[f"{side}_hand"][order].nonzero()[:, 0].numpy() for side in SIDES}
    return arrays | {"order": order.numpy()}, head, hands


def _order(anny, vertices, marks):
    """The vertices of the skin and the eyeballs, with those that SMPL-X is known by at their numbers."""
    inside = torch.stack([anny.regions[name] for name in ("teeth", "tongue", "mouth_cavity", "eye_cavity")]).any(0)
    kept = anny.faces[~inside[anny.faces].any(1)].unique()
    named = HEAD_POINTS | TIPS | {f"face_{mark}": number for mark, number in zip(_INNER_LIPS, LIPS, strict=True)}
    for name, number in named.items():
        nearest = int((vertices[kept] - marks[LANDMARK[name]]).norm(dim=1).argmin())
        kept[[number, nearest]] = kept[[nearest, number]]
    return kept


def _expressions(anny):
    """(100, V, 3): principal components of ARKit's shapes, then zeros."""
    shapes = 0.3 * anny.expression_basis[[name != "jawOpen" for name in anny.rig.expression_names]]
    flat = shapes.flatten(1)
    return F.pad(torch.tensordot(torch.linalg.eigh(flat @ flat.T)[1].flip(1).T, shapes, 1), (0, 0, 0, 0, 0, 49))


def _flame(anny, smplx, head):
    """The same head in another place, with a shape space and expressions of its own."""
    vertices = torch.from_numpy(smplx.pop("order"))[head]
    template = torch.from_numpy(smplx["v_template"]).float()
    joints = (torch.from_numpy(smplx["J_regressor"]).float() @ template)[FLAME_JOINTS]
    places = torch.full((len(template),), -1).index_copy(0, head, torch.arange(len(head)))
    faces = places[torch.from_numpy(smplx["f"].astype(int))]
    shapes = F.pad(anny.shape_basis[anny.face_shapes][:, vertices], (0, 0, 0, 0, 0, 236))
    weights = torch.from_numpy(smplx["weights"])[head][:, FLAME_JOINTS]
    weights[:, 0] = 1 - weights[:, 1:].sum(1)
    correctives = torch.from_numpy(smplx["posedirs"])[head].unflatten(2, (54, 9))[:, :, np.array(FLAME_JOINTS[1:]) - 1]
    arrays = {
        "v_template": template[head] - joints[1],
        "shapedirs": torch.cat([shapes, _expressions(anny)[:, vertices]]).permute(1, 2, 0),
        "posedirs": correctives.flatten(2),
        "J_regressor": _regressor(template[head], joints),
        "weights": weights,
    }
    arrays = {name: array.double().numpy() for name, array in arrays.items()}
    return arrays | {
        "f": faces[(faces >= 0).all(1)].numpy().astype(np.uint32),
        "kintree_table": _kintree(FLAME_PARENTS),
    }


def _kintree(parents):
    return np.array([parents, range(len(parents))]).astype(np.uint32)


def _regressor(vertices, joints):
    """(J, V): the evenest mix of the vertices round each joint that gives its place."""
    distances = torch.cdist(joints, vertices)
    near = (distances < 2.2 * distances.topk(12, largest=False).values[:, -1:]).double()
    offsets = F.pad(vertices - joints[:, None], (0, 1), value=1.0) * near[..., None]
    return (offsets @ (offsets.mT @ offsets).inverse()[..., 3:])[..., 0].float()


def _embedded(vertices, faces, allowed, points):
    """The nearest triangle to each of the (..., 3) points, and the barycentric place in it."""
    grid = F.normalize(torch.cartesian_prod(*[torch.arange(3.0)] * 3)[1:] + 0.01, p=1)
    near = (allowed & (vertices[faces[:, 0], 1] > points[..., 1].min() - 0.02)).nonzero()[:, 0]
    nearest = torch.from_numpy(KDTree((grid @ vertices[faces[near]]).flatten(0, 1)).query(points)[1])
    return near[nearest // len(grid)], grid[nearest % len(grid)]
