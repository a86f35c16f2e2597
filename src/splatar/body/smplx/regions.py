"""SMPL-X's regions, under the names that Anny's have."""

import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.parts import body_parts
from splatar.body.smplx.assets import LIPS, Assets
from splatar.body.smplx.overlay import Overlay
from splatar.formats.skeleton import FINGERS, JOINT, SIDES
from splatar.geometry.meshes import vertex_normals

_IRIS, _PUPIL = 0.006, 0.0025  # radii, metres
_MOVED = 3e-4  # metres per standard deviation: FLAME 2020's expressions move every vertex a little


def find_regions(anny: BodyModel, body: BodyModel, assets: Assets, laid: Overlay) -> dict[str, Tensor]:
    """(V,) masks. SMPL-X has no teeth, tongue or eye sockets, so those are empty."""
    head, parts = assets.head_vertices, body_parts(anny)

    def listed(vertices: Tensor) -> Tensor:
        return torch.zeros(len(body.template), dtype=torch.bool).index_fill(0, vertices, True)

    def moved_by(*joints: str) -> Tensor:
        return body.weights[:, [JOINT[f"{side}_{joint}"] for side in SIDES for joint in joints]].sum(1) > 0.5

    def carried(name: str) -> Tensor:
        return listed(head[laid.sources.blend(parts[name].float()[:, None])[:, 0] > 0.5]) & ~eyes

    eyes = moved_by("eye")
    pouch = torch.arange(len(eyes)) >= len(assets.smplx.template)
    skull = (carried("head") | eyes | pouch) & ~listed(head[assets.flame.weights.argmax(1) == 0])
    gaze = body.template - body.joints[torch.where(body.template[:, 0] > 0, JOINT["left_eye"], JOINT["right_eye"])]
    off_axis = torch.where(eyes & (gaze[:, 2] > 0), gaze[:, :2].norm(dim=1), torch.inf)
    moved = body.expression_basis[:, head].norm(dim=-1).amax(0) > _MOVED if assets.moved is None else assets.moved
    upward = vertex_normals(body.template, body.faces)[:, 1] > 0.7
    return {
        "head": skull,
        "neck": ~skull & (body.weights @ body.rig.lineage[:, JOINT["neck"]] > 0.5),  # FLAME reaches the shoulders
        **{name: carried(name) & skull for name in ("face", "scalp", "ears", "lips", "lids")},
        "expressive": listed(head[moved]) & skull & ~eyes,
        **{f"{side}_hand": listed(assets.hand_vertices[side]) for side in SIDES},
        "nails": moved_by(*(f"{finger}3" for finger in FINGERS)) & upward,
        "feet": moved_by("ankle", "foot"),
        "eyes": eyes,
        "iris": off_axis < _IRIS,
        "pupil": off_axis < _PUPIL,
        "mouth_cavity": listed(torch.tensor(LIPS)) | pouch,
        **{name: torch.zeros_like(eyes) for name in ("eye_cavity", "teeth", "gums", "tongue")},
    }
