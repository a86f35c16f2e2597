"""Assemble the `BodyModel` from Anny's data."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from anny.models.facial_actions import FACIAL_ACTION_LABELS
from scipy.spatial.transform import Rotation
from torch import Tensor

from splatar.body.anny import shapes
from splatar.body.anny.assets import BaseMesh, read_base_mesh, read_bones, read_target
from splatar.body.anny.bones import (
    BONE,
    BONE_NAMES,
    BONE_PARENTS,
    TWISTS,
    fingertips,
    joint_regressor,
    merged_weights,
    with_twist_weights,
)
from splatar.body.anny.landmarks import read_landmarks
from splatar.body.anny.regions import find_regions
from splatar.body.anny.surface import Surface, build_surface
from splatar.body.anny.zero_pose import bind_to_zero
from splatar.body.model import BodyModel
from splatar.body.postures import pose_limits, relaxed_stand
from splatar.body.rig import Rig
from splatar.formats.skeleton import SIDES, mirrored_name

PHENOTYPE_MODES, BODY_MODES, FACE_MODES = 32, 44, 64
_POPULATION = 4096
_LIP_SEAL = 0.06  # of mouthClose: Anny's lips are modelled a millimetre apart


def bake_anny(out: Path) -> None:
    """Write the default body model. It reads only files in Anny's wheel, and keeps no cache."""
    mesh = read_base_mesh()
    bones = read_bones(mesh)
    surface = build_surface(mesh)
    regressor = joint_regressor(bones, mesh.mirror)
    weights = _skin_weights(merged_weights(bones), surface)

    def centred(base: np.ndarray) -> np.ndarray:
        """(K, N, 3) shapes, made symmetric, with the pelvis joint at the origin."""
        symmetric = (base + base[:, mesh.mirror] * np.array([-1, 1, 1], np.float32)) / 2
        return symmetric - (regressor[BONE["pelvis"]].astype(np.float32) @ symmetric)[:, None]

    targets = [read_target(f"faceunits01/targets/faceunits/{name}.target") for name in FACIAL_ACTION_LABELS]
    mean, modes = _shape_space(mesh, centred)
    mean += _LIP_SEAL * centred(targets[FACIAL_ACTION_LABELS.index("mouthClose")][None])[0]
    vertices, joints = surface.mix @ mean, regressor @ mean
    weights = with_twist_weights(weights, vertices, joints)
    expressions = np.stack([surface.mix @ target for target in targets])
    expressions[:, surface.parts["left_eye"] | surface.parts["right_eye"]] = 0  # Only the eye joints turn the eyes.
    regions = find_regions(surface, vertices, joints, weights, expressions)
    lower_teeth = surface.parts["lower_teeth"]
    jaw = _jaw_to_expression(vertices[lower_teeth] - joints[BONE["head"]], expressions[:, lower_teeth])
    BodyModel(
        template=_tensor(vertices),
        faces=torch.from_numpy(surface.faces),
        corner_uvs=_tensor(surface.uvs),
        joints=_tensor(joints),
        weights=_tensor(weights),
        shape_basis=_tensor(np.stack([surface.mix @ mode for mode in modes])).half(),
        joint_shape_basis=_tensor(regressor @ modes),
        face_shapes=torch.arange(len(modes)) >= len(modes) - FACE_MODES,
        expression_basis=_tensor(expressions).half(),
        mirror=torch.from_numpy(surface.mirror),
        regions={name: torch.from_numpy(mask) for name, mask in regions.items()},
        landmarks=read_landmarks(_tensor(weights)),
        rig=_rig(joints, bind_to_zero(joints, fingertips(bones, mean)), jaw),
    ).save(out)


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _skin_weights(base_weights: np.ndarray, surface: Surface) -> np.ndarray:
    """(V, B), symmetric. What lies inside the head follows the head, or its eye."""
    weights = surface.mix @ base_weights
    weights[~surface.parts["skin"]] = np.eye(len(BONE))[BONE["head"]]
    for side in SIDES:
        weights[surface.parts[f"{side}_eye"]] = np.eye(len(BONE))[BONE[f"{side}_eye"]]
    return (weights + weights[surface.mirror][:, [BONE[mirrored_name(name)] for name in BONE_NAMES]]) / 2


def _shape_space(mesh: BaseMesh, centred: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean (N, 3) and the modes (S, N, 3), on the base mesh."""
    skin = mesh.group("body")
    corners = mesh.vertices[mesh.quads["body"]]
    areas = np.linalg.norm(np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]), axis=1)
    # Halfway between counting vertices, which favours fingers and face, and counting area, which favours the trunk.
    importance = np.zeros(len(mesh.vertices))
    importance[skin] = np.sqrt(np.bincount(mesh.quads["body"].ravel(), np.repeat(areas, 4))[skin])

    population, targets = shapes.phenotype_targets(shapes.sample_phenotypes(_POPULATION))
    targets = centred(targets)
    mean = centred(mesh.vertices[None])[0] + np.tensordot(population.mean(0), targets, 1)
    modes = [shapes.principal_modes(targets, np.cov(population.T), importance, PHENOTYPE_MODES)]
    for groups, count in ((shapes.BODY_GROUPS, BODY_MODES), (shapes.FACE_GROUPS, FACE_MODES)):
        changes = centred(shapes.local_changes(groups))
        modes.append(shapes.principal_modes(changes, np.eye(len(changes)), importance, count))
    return mean, np.concatenate(modes)


def _jaw_to_expression(teeth: np.ndarray, expressions: np.ndarray) -> np.ndarray:
    """(3, E), from how the expressions (E, T, 3) move the lower teeth (T, 3), measured from the head joint."""
    opening, left, right = (FACIAL_ACTION_LABELS.index(name) for name in ("jawOpen", "jawLeft", "jawRight"))
    opened = teeth + expressions[opening]
    turn = Rotation.align_vectors(opened - opened.mean(0), teeth - teeth.mean(0))[0]
    sweep = (expressions[left] - expressions[right])[:, 0].mean() / teeth[:, 2].mean()
    matrix = np.zeros((3, len(expressions)))
    matrix[0, opening] = 1 / turn.magnitude()
    matrix[1, [left, right]] = 1 / sweep, -1 / sweep
    return matrix


def _rig(joints: np.ndarray, to_zero: np.ndarray, jaw_to_expression: np.ndarray) -> Rig:
    twists = TWISTS.values()
    limbs = np.stack([to_zero[BONE[t.limb]] @ (joints[BONE[t.end]] - joints[BONE[t.limb]]) for t in twists])
    return Rig(
        parents=torch.tensor(BONE_PARENTS),
        bind_to_zero=_tensor(to_zero),
        twist_joints=torch.tensor([BONE[twist.driver] for twist in twists]),
        twist_axes=_tensor(limbs / np.linalg.norm(limbs, axis=1, keepdims=True)),
        twist_shares=torch.tensor([twist.share for twist in twists]),
        jaw_to_expression=_tensor(jaw_to_expression),
        expression_names=tuple(FACIAL_ACTION_LABELS),
        rest_pose=relaxed_stand(),
        pose_limits=pose_limits(),
    )
