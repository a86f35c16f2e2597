"""Fitting poses, and with them the identity and the focal length, to evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Errors, Figure, PosedFigure
from splatar.fit.freedom import Freedom
from splatar.fit.identity import Identity, joint_offset_effects
from splatar.fit.solver import NormalEquations, solve_sequence
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGER_JOINTS
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import CameraPath

# Views linearised at once. A processor's cache should hold their Jacobians; a GPU wants few, large launches.
_CPU_CHUNK, _GPU_CHUNK = 8, 24
# Views of one video repeat each other's systematic errors, so together they count as only this many.
_INDEPENDENT_VIEWS = 8
_FOCAL_SPREAD = 0.5  # of its logarithm
_FINGER_SPREAD = 0.06  # of a finger bone's length
_HEIGHT_NOISE = 0.001  # metres
_HEIGHT_SPREAD = 0.2  # of the given height, where the evidence shows the true one


class Term(Protocol):
    def errors(self, posed: PosedFigure, evidence: Evidence, tolerance: float) -> list[Errors]: ...


@dataclass(frozen=True)
class SharedUnknowns:
    """S values with a unit normal prior, which move the identity linearly."""

    shapes: Tensor  # indices of the body model's shapes
    joint_modes: Tensor  # (M, 55, 3)
    # One camera cannot tell a small person from a distant one, so the height of some part is given.
    ruler: Tensor  # (V,) that part's vertices
    height: float  # metres
    focal: bool = False


def in_chunks(figure: Figure, evidence: Evidence, poses: Pose) -> Iterator[tuple[PosedFigure, Evidence]]:
    chunk = _CPU_CHUNK if poses.translation.is_cpu else _GPU_CHUNK
    for start in range(0, len(poses), chunk):
        rows = slice(start, start + chunk)
        yield figure.posed(poses[rows]), evidence.select(rows)


def fit_poses(
    figure: Figure,
    evidence: Evidence,
    poses: Pose,
    terms: Sequence[Term],
    freedom: Freedom,
    tolerances: Sequence[float],  # one step for each; see `cauchy`
    pinned: Tensor | None = None,  # (T,) poses that only guide their neighbours
) -> Pose:
    """One pose for each view. Those of one time must be the same, and stay so."""
    pinned = torch.zeros(len(poses), dtype=torch.bool) if pinned is None else pinned
    for tolerance in tolerances:
        equations = _linearize(figure, evidence, poses, terms, freedom, tolerance)
        poses = _stepped(equations, freedom, poses, evidence, pinned)[0]
    return poses


def fit_identity(
    body: BodyModel,
    identity: Identity,
    evidence: Evidence,
    poses: Pose,
    terms: Sequence[Term],
    freedom: Freedom,
    tolerances: Sequence[float],
    unknowns: SharedUnknowns,
) -> tuple[Identity, float]:
    """Fit the identity jointly with the poses. Also returns the factor by which the focal length should grow."""
    vertex_modes, joint_modes = joint_offset_effects(body, unknowns.joint_modes)
    vertex_modes = torch.cat([body.shape_basis[unknowns.shapes], vertex_modes])
    joint_modes = torch.cat([body.joint_shape_basis[unknowns.shapes], joint_modes])
    point_modes = Figure.of(body).with_landmarks(vertex_modes, joint_modes)
    bases = point_modes.permute(1, 2, 0).contiguous(), joint_modes.permute(1, 2, 0)
    ruler = unknowns.ruler.nonzero()[:, 0]
    sole, crown = ruler[body.template[ruler, 1].argsort()[[0, -1]]]
    height_noise = _HEIGHT_SPREAD * unknowns.height if evidence.shows_size else _HEIGHT_NOISE
    growth = F.pad(vertex_modes[:, crown, 1] - vertex_modes[:, sole, 1], (0, 1)) / height_noise

    # Shapes that shorten limbs shrink the fingers too, and a fist says little against it. So they keep their share.
    growth_of_fingers, fingers = _finger_lengths(body, joint_modes), _finger_lengths(body, body.joints)
    fingers = fingers.clamp(min=1e-3) * unknowns.height / (body.template[crown, 1] - body.template[sole, 1])
    growth = torch.cat([growth[None], F.pad((growth_of_fingers / (_FINGER_SPREAD * fingers)).T, (0, 1))])

    shape_count = len(unknowns.shapes)
    values = F.pad(identity.shape[unknowns.shapes], (0, len(unknowns.joint_modes) + 1))  # the last is log focal
    trust = torch.cat([torch.ones(len(values) - 1), torch.tensor([1 / _FOCAL_SPREAD if unknowns.focal else 1e6])])
    trust *= max(1, len(poses) / _INDEPENDENT_VIEWS) ** 0.5
    for tolerance in tolerances:
        figure = Figure.of(identity.applied(body))
        equations = _linearize(figure, evidence, poses, terms, freedom, tolerance, bases)
        excess = (figure.points[crown, 1] - figure.points[sole, 1] - unknowns.height) / height_noise
        stretch = (_finger_lengths(body, figure.body.joints) / fingers - 1) / _FINGER_SPREAD
        rows = torch.cat([torch.diag(trust), trust[0] * growth])
        errors = torch.cat([trust * values, trust[0] * excess[None], trust[0] * stretch])
        prior, pinned = NormalEquations.of(rows[None], errors[None]), torch.zeros(len(poses), dtype=torch.bool)
        poses, step = _stepped(equations, freedom, poses, evidence, pinned, prior)
        values += step
        identity = replace(
            identity,
            shape=identity.shape.index_add(0, unknowns.shapes, step[:shape_count]),
            joint_offsets=identity.joint_offsets + torch.tensordot(step[shape_count:-1], unknowns.joint_modes, 1),
        )
        poses, cameras = zoomed(poses, evidence.cameras, float(step[-1].exp()))
        evidence = replace(evidence, cameras=cameras)
    return identity, float(values[-1].exp())


def zoomed(poses: Pose, cameras: CameraPath, factor: float) -> tuple[Pose, CameraPath]:
    """Lengthen the lens by `factor`, and move the person away so that they keep their size in the image."""
    return replace(poses, translation=poses.translation + (factor - 1) * _depths(poses, cameras)), cameras.zoomed(
        factor
    )


def _stepped(
    equations: NormalEquations,
    freedom: Freedom,
    poses: Pose,
    evidence: Evidence,
    pinned: Tensor,
    shared_prior: NormalEquations | None = None,
) -> tuple[Pose, Tensor]:
    """The views' poses after one step, and the step of the shared values. The equations have a row for each time."""
    moments = evidence.moments
    poses, times, pinned = poses[moments.firsts], evidence.times[moments.firsts], pinned[moments.firsts]
    step, shared_step = solve_sequence(equations, freedom, poses, times, pinned, shared_prior)
    return freedom.moved(poses, step)[moments.rows], shared_step


def _finger_lengths(body: BodyModel, joints: Tensor) -> Tensor:
    """(..., 30) for (..., B, 3) joints or their shifts: the bones that end at a finger joint, along the model's own."""
    ends = torch.arange(FINGER_JOINTS["left"].start, FINGER_JOINTS["right"].stop)
    bones, own = (points[..., ends, :] - points[..., body.rig.parents[ends], :] for points in (joints, body.joints))
    return (bones * F.normalize(own, dim=-1)).sum(-1)


def _depths(poses: Pose, cameras: CameraPath) -> Tensor:
    """(T, 3): the pelvis's offset from each camera along its optical axis."""
    return cameras.to_camera(poses.translation[:, None])[..., 2] * cameras.viewmats[:, 2, :3]


def _linearize(
    figure: Figure,
    evidence: Evidence,
    poses: Pose,
    terms: Sequence[Term],
    freedom: Freedom,
    tolerance: float,
    bases: tuple[Tensor, Tensor] | None = None,
) -> NormalEquations:
    """A row for each time: the sum over its views, and the priors once.

    On the evidence's device. The result is on the CPU, whose banded solver torch has no GPU form of.
    """
    parts = []
    terms, free, bases = to_device((terms, freedom, bases), evidence.device)
    for posed, seen in in_chunks(*to_device((figure, evidence, poses), evidence.device)):
        sums = []
        for errors in (errors for term in terms for errors in term.errors(posed, seen, tolerance)):
            jacobian = posed.pose_jacobian(errors, free)
            if bases:
                receding = errors.gradients @ _depths(posed.poses, seen.cameras)[..., None]
                zoom = errors.without_ignored(errors.zoom[..., None] + receding)
                jacobian = torch.cat([jacobian, posed.shape_jacobian(errors, *bases), zoom], -1)
            sums.append(NormalEquations.of(jacobian, errors.values))
        parts.append(to_device(reduce(NormalEquations.add, sums), "cpu"))
    moments = evidence.moments
    equations = NormalEquations(
        moments.summed(torch.cat([p.hessians for p in parts])), moments.summed(torch.cat([p.gradients for p in parts]))
    )
    equations.add_prior(freedom.precision, (freedom.read(poses) - freedom.rest)[moments.firsts])
    if evidence.expected is not None and evidence.trust is not None:
        trust, distance = evidence.trust[:, freedom.values], freedom.read(poses) - evidence.expected[:, freedom.values]
        # Like ExAvatar's L1 term, it gives way where the landmarks insist.
        precision = trust / (1 + trust * distance**2).sqrt()
        equations.add_prior(torch.diag_embed(precision[moments.firsts]), distance[moments.firsts])
    equations.add_limits(freedom, poses[moments.firsts])
    return equations
