"""Assemble the `BodyModel` from SMPL-X and FLAME."""

from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor

from splatar.body.expressions import ARKIT_NAMES, code_names
from splatar.body.files import ModelFiles
from splatar.body.model import BodyModel, Landmarks
from splatar.body.postures import pose_limits, relaxed_stand
from splatar.body.rig import Rig
from splatar.body.smplx.assets import FLAME_CODES, FLAME_JOINTS, Assets, Model, read_assets
from splatar.body.smplx.landmarks import mediapipe_landmarks, on_flame, whole_body_landmarks
from splatar.body.smplx.mouth import with_mouth
from splatar.body.smplx.overlay import Overlay, overlay
from splatar.body.smplx.regions import find_regions
from splatar.errors import SplatarError
from splatar.formats.skeleton import FINGER_JOINTS, JOINT, JOINT_COUNT, JOINT_PARENTS
from splatar.geometry.meshes import vertex_areas

_FINGER_PLAY = 0.2  # radians that the limits leave round the mean hand
_WORST_OVERLAY = 0.005  # metres


def bake_smplx(files: ModelFiles, gender: str, anny: Path, out: Path) -> None:
    """Write SMPL-X with FLAME's expressions, and FLAME within it. `anny` is the default body's bake."""
    assets, guide = read_assets(files), BodyModel.load(anny)
    head, expressions = assets.head_vertices, assets.smplx.expressions[:FLAME_CODES].clone()
    expressions[:, head] = assets.flame.expressions[:FLAME_CODES]
    body = _body(with_mouth(replace(assets.smplx, expressions=expressions)), f"smplx-{gender}", assets.hand_means)
    laid = overlay(guide, body, head, assets.inner_face)
    if not laid.miss < _WORST_OVERLAY:
        raise SplatarError(f"{files.head_vertices} does not mark a head on {files.smplx}.")
    body = replace(
        body, regions=find_regions(guide, body, assets, laid), landmarks=mediapipe_landmarks(guide, body, laid)
    )
    body = replace(body, whole_body_landmarks=whole_body_landmarks(body, assets))
    replace(
        body,
        corner_uvs=F.pad(assets.corner_uvs, (0, 0, 0, 0, 0, len(body.faces) - len(assets.corner_uvs))),
        rig=replace(body.rig, expression_overlaps=_overlaps(guide, body, assets, laid)),
        flame=_flame(body, assets),
        flame_vertices=head,
    ).save(out)


def _body(model: Model, name: str, hand_means: Tensor) -> BodyModel:
    """With the pelvis at the origin for every shape, and as yet without regions and landmarks."""
    shapes = torch.cat([model.template[None], model.shapes])
    joints = (model.regressor.double() @ shapes.double()).float()
    pelvis = joints[:, :1]
    shapes, joints = shapes - pelvis, joints - pelvis
    expressions = model.expressions[:FLAME_CODES]
    return BodyModel(
        template=shapes[0],
        faces=model.faces,
        corner_uvs=torch.zeros(len(model.faces), 3, 2),
        joints=joints[0],
        weights=model.weights,
        shape_basis=shapes[1:],
        joint_shape_basis=joints[1:],
        face_shapes=torch.full((len(model.shapes),), name == "flame"),
        expression_basis=expressions,
        mirror=torch.from_numpy(KDTree(shapes[0]).query(shapes[0] * torch.tensor([-1, 1, 1]))[1]),
        regions={},
        landmarks=Landmarks(torch.zeros(0, 1, dtype=torch.long), torch.zeros(0, 1), torch.zeros(0, JOINT_COUNT)),
        rig=_rig(hand_means, model.regressor @ expressions),
        name=name,
        pose_basis=model.correctives,
        joint_regressor=model.regressor,
        native_pelvis=pelvis[:, 0],
    )


def _rig(hand_means: Tensor, joint_expression_basis: Tensor) -> Rig:
    rest, limits, fingers = relaxed_stand(), pose_limits(), slice(FINGER_JOINTS["left"].start, None)
    rest[fingers] = hand_means
    limits[0, fingers].clamp_(max=hand_means - _FINGER_PLAY)
    limits[1, fingers].clamp_(min=hand_means + _FINGER_PLAY)
    return Rig(
        parents=torch.tensor(JOINT_PARENTS),
        bind_to_zero=torch.eye(3).repeat(JOINT_COUNT, 1, 1),
        twist_joints=torch.zeros(0, dtype=torch.long),
        twist_axes=torch.zeros(0, 3),
        twist_shares=torch.zeros(0),
        jaw_to_expression=torch.zeros(3, FLAME_CODES),
        expression_names=code_names("flame"),
        rest_pose=rest,
        pose_limits=limits,
        joint_expression_basis=joint_expression_basis,
    )


def _flame(body: BodyModel, assets: Assets) -> BodyModel:
    """FLAME's five joints take their places among the 55. The others lie on its root, and move nothing."""
    model, head = assets.flame, assets.head_vertices
    joints = torch.tensor([JOINT[name] for name in FLAME_JOINTS])
    correctives = torch.zeros(JOINT_COUNT - 1, 9, *model.template.shape)
    correctives[joints[1:] - 1] = model.correctives.unflatten(0, (-1, 9))
    spread = replace(
        model,
        correctives=correctives.flatten(0, 1),
        regressor=model.regressor[:1].repeat(JOINT_COUNT, 1).index_copy(0, joints, model.regressor),
        weights=torch.zeros(len(head), JOINT_COUNT).index_copy(1, joints, model.weights),
    )
    flame = _body(spread, "flame", assets.hand_means)
    mediapipe, whole_body = (
        on_flame(model.landmarks, flame, head, len(body.template)) for model in (body, body.with_whole_body_landmarks())
    )
    regions = {name: region[head] for name, region in body.regions.items()}
    return replace(flame, regions=regions, landmarks=mediapipe, whole_body_landmarks=whole_body)


def _overlaps(anny: BodyModel, body: BodyModel, assets: Assets, laid: Overlay) -> Tensor:
    """Square metres, in the order of `OVERLAP_NAMES`: the mean over the face of each two displacements' product."""
    head, jaw = assets.head_vertices, JOINT["jaw"]
    arkit = anny.expression_basis[[anny.rig.expression_names.index(name) for name in ARKIT_NAMES]]
    levers = (body.weights[:, jaw, None] * (body.template - body.joints[jaw]))[head]
    displacements = torch.cat(
        [
            torch.stack([laid.sources.blend(shape) for shape in arkit]),
            body.expression_basis[:, head],
            assets.smplx.expressions[:, head],
            torch.linalg.cross(torch.eye(3)[:2, None], levers[None]),
        ]
    )
    # Halfway between counting vertices, which favours lids and lips, and counting area, which favours the cheeks.
    shares = F.normalize((vertex_areas(body.template, body.faces).sqrt() * body.regions["face"])[head], p=1, dim=0)
    weighted = (displacements * shares.sqrt()[:, None]).flatten(1).double()
    return (weighted @ weighted.T).float()
