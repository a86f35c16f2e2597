"""The face-only fit, which no error in the body can bend."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.flame import offsets_to_head
from splatar.fit.freedom import FACE_JOINTS, Freedom
from splatar.fit.identity import Identity, joint_offset_modes
from splatar.fit.initial import interpolate_poses, place_rigidly, with_expected_faces
from splatar.fit.landmarks import face_set
from splatar.fit.offsets import face_offsets
from splatar.fit.problem import SharedUnknowns, fit_identity, fit_poses
from splatar.fit.schedule import KEY_VIEWS, annealed, spread_views
from splatar.fit.size import at_face_size
from splatar.formats.landmarks import FACE_68, LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_NAMES

# Factors on an expression's usual spread while the face's shape is fitted.
_HELD_EXPRESSIONS = {"mouthSmile": 5, "browDown": 0.3, "noseSneer": 0.2, "cheekSquint": 0.3, "mouthDimple": 0.3}


def with_expressions(figure: Figure, evidence: Evidence, poses: Pose, steps: int, pinned: Tensor | None = None) -> Pose:
    """`poses` with the jaw, gaze and expression of a face-only fit, bridged over views that show no face."""
    shown = _faces_shown(evidence)
    if not shown.any():
        return poses
    seen = at_face_size(figure, evidence.select(shown))
    faces = interpolate_poses(_fit_faces(figure, seen, _face_freedom(figure.body), steps), seen.times, evidence.times)
    free = torch.ones_like(shown) if pinned is None else ~pinned
    facial = free[:, None] & torch.tensor([name in FACE_JOINTS for name in JOINT_NAMES])
    rotations = torch.where(facial[..., None], faces.rotations, poses.rotations)
    return Pose(rotations, poses.translation, torch.where(free[:, None], faces.expression, poses.expression))


def _face_freedom(body: BodyModel) -> Freedom:
    """The head rides on a rigid body, whose placement needs no smoothing: it is thrown away."""
    freedom = Freedom.of(body.rig, ("pelvis", *FACE_JOINTS), expressions=True)
    rigid = (freedom.joints == JOINT["pelvis"]).nonzero()[:, 0]
    return replace(
        freedom, wander=freedom.wander.index_fill(0, rigid, 10), agility=freedom.agility.index_fill(0, rigid, 100)
    )


def _identity_freedom(body: BodyModel) -> Freedom:
    """What never changes may be the face or an expression. A smile is taken for one, and low brows are not."""
    freedom, factors = _face_freedom(body), torch.ones(len(body.rig.expression_names))
    for index, name in enumerate(body.rig.expression_names):
        factors[index] = _HELD_EXPRESSIONS.get(name.removesuffix("Left").removesuffix("Right"), 1)
    factors = F.pad(factors[freedom.expressions], (len(freedom.skeletal), 0), value=1.0)
    return replace(freedom, precision=freedom.precision / factors / factors[:, None])


def _fit_faces(figure: Figure, evidence: Evidence, freedom: Freedom, steps: int) -> Pose:
    return fit_poses(
        figure,
        evidence,
        _first_faces(figure, evidence),
        [face_set(figure.body.landmarks.whole_body)],
        freedom,
        annealed(6, steps),
    )


def _first_faces(figure: Figure, evidence: Evidence) -> Pose:
    poses = place_rigidly(figure, evidence, face_set(figure.body.landmarks.whole_body).indices)
    return with_expected_faces(evidence, poses)


def fit_face_identity(body: BodyModel, evidence: Evidence, steps: int, *, offsets: bool = True) -> Identity:
    """The face's shape and offsets, from its landmarks alone. SMPL-X takes its offsets from a fit of FLAME."""
    identity = Identity.mean(body)
    if not _faces_shown(evidence).any() or (body.flame and not offsets):
        return identity
    seen = evidence.select(spread_views(evidence, KEY_VIEWS, LANDMARK_GROUPS["face"]))
    seen = at_face_size(Figure.of(body.flame or body), seen)
    if body.flame:
        head, _ = body.flame.shaped(_fit_shape(body.flame, seen, steps).shape)
        return replace(identity, face_offsets=offsets_to_head(body, head))
    identity = _fit_shape(body, seen, steps)
    if not offsets:
        return identity
    figure = Figure.of(identity.applied(body))
    poses = _fit_faces(figure, seen, _identity_freedom(body), steps)
    return replace(identity, face_offsets=face_offsets(figure, seen, poses))


def _fit_shape(body: BodyModel, evidence: Evidence, steps: int) -> Identity:
    face, poses = body.regions["face"], _first_faces(Figure.of(body), evidence)
    unknowns = SharedUnknowns(
        body.face_shapes.nonzero()[:, 0], joint_offset_modes()[:0], face, float(np.ptp(body.template[face, 1].numpy()))
    )
    terms, freedom = [face_set(body.landmarks.whole_body)], _identity_freedom(body)
    return fit_identity(body, Identity.mean(body), evidence, poses, terms, freedom, annealed(6, steps), unknowns)[0]


def _faces_shown(evidence: Evidence) -> Tensor:
    return (evidence.confidence[:, LANDMARK_GROUPS["face"]][:, FACE_68] > 0).float().mean(1) > 0.5
