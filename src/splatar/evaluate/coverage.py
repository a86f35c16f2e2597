"""How much of the body the video showed."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.body.parts import covered
from splatar.evaluate.overlays import overlay_mesh
from splatar.evaluate.sheet import SIDE_ANGLES, Tiles, turned
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, SIDES
from splatar.geometry.cameras import CameraPath, transform
from splatar.geometry.meshes import vertex_areas, vertex_normals
from splatar.geometry.rotations import rotation_matrices
from splatar.render.triangles import interpolate, rasterize_triangles

_UNSEEN = (1.0, 0.6, 0.25)
_DIRECTIONS = {"front": (0, 1), "left side": (1, 0), "back": (0, -1), "right side": (-1, 0)}  # the body's x and z


def outer_parts(body: BodyModel) -> dict[str, Tensor]:
    """(V,) masks that share out the outer surface."""

    def below(joint: str) -> Tensor:
        return body.weights @ body.rig.lineage[:, [JOINT[f"{side}_{joint}"] for side in SIDES]].sum(1) > 0.5

    regions, forward = body.regions, vertex_normals(body.template, body.faces)[:, 2] > 0
    claims = {
        "face": regions["face"],
        "rest of the head": regions["head"] | regions["neck"],
        "hands": regions["left_hand"] | regions["right_hand"],
        "arms": below("shoulder"),
        "feet": regions["feet"],
        "legs": below("hip"),
        "chest and belly": forward,
        "back": ~forward,
    }
    parts, left = {}, ~covered(body)
    for name, claim in claims.items():
        parts[name], left = claim & left, left & ~claim
    return parts


def seen_shares(body: BodyModel, filmed: Tensor) -> dict[str, float]:
    """The filmed share of the area of the `whole body`, and of each part."""
    areas = vertex_areas(body.template, body.faces)
    parts = {"whole body": ~covered(body), **outer_parts(body)}
    return {name: float(areas[part & filmed].sum() / areas[part].sum()) for name, part in parts.items()}


def unseen_sides(poses: Pose, cameras: CameraPath) -> tuple[str, ...]:
    """The sides of the body that never came within 45 degrees of facing the camera."""
    pelvis = transform(cameras.viewmats, poses.translation[:, None])
    to_camera = cameras.to_world(-pelvis) @ rotation_matrices(poses.rotations[:, JOINT["pelvis"]])
    level = F.normalize(to_camera[:, 0, ::2], dim=-1)
    cosines = (level @ level.new_tensor([*_DIRECTIONS.values()]).T).amax(0)
    return tuple(name for name, cosine in zip(_DIRECTIONS, cosines, strict=True) if cosine < math.cos(math.pi / 4))


def coverage_views(avatar: Avatar, size: int = 512) -> Tiles:
    """The mesh from four sides, blue where it was filmed and orange where not; `size` is the height."""
    stand, faces = avatar.pose(), avatar.body.faces
    camera = avatar.camera(stand, size // 2, size, torch.ones_like(avatar.filmed))
    white = np.full((camera.height, camera.width, 3), 255, np.uint8)
    unseen = (~avatar.filmed & ~covered(avatar.body)).float()[:, None]

    def view(side: str) -> np.ndarray:
        mesh = avatar.posed_mesh(turned(stand, SIDE_ANGLES[side]))
        clay = torch.from_numpy(overlay_mesh(white, mesh, faces, camera, 1)).float()
        fragments = rasterize_triangles(mesh, faces, camera.viewmat, camera.K, camera.width, camera.height)
        marked = clay.amax(-1, keepdim=True) * torch.tensor(_UNSEEN)
        return clay.lerp(marked, interpolate(unseen, faces, fragments)).byte().numpy()

    return {side: view(side) for side in ("front", "left", "back", "right")}
