"""Where both kinds of detector put their landmarks on SMPL-X and on FLAME."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel, Landmarks
from splatar.body.smplx.assets import HEAD_POINTS, TIPS, Assets, Spots
from splatar.body.smplx.overlay import Overlay
from splatar.formats.landmarks import BODY_LANDMARKS, FACE_68, JAWLINE_POINTS, LANDMARK, LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT, SIDES

_SOURCES = 8
_NEIGHBOURHOOD = 0.25  # the least skinning weight of a vertex that helps to place a joint's landmark
_IRISES = {"right": slice(468, 473), "left": slice(473, 478)}


def mediapipe_landmarks(anny: BodyModel, body: BodyModel, laid: Overlay) -> Landmarks:
    """Anny's table, carried over: on the head by the overlay, and elsewhere as offsets from the nearest joint."""
    table = _on_surface(body, laid.landmarks)
    zero = Pose(torch.zeros(JOINT_COUNT, 3), torch.zeros(3), torch.zeros(len(anny.expression_basis)))
    marks = anny.posed_landmarks(anny.template, anny.joints, zero)
    transforms = anny.rig.bone_transforms(anny.joints, zero)
    joints = (transforms @ F.pad(anny.joints, (0, 1), value=1.0)[..., None])[:JOINT_COUNT, :, 0]
    owners = F.one_hot(anny.rig.owners).float()
    hips, face = [JOINT[f"{side}_hip"] for side in SIDES], LANDMARK_GROUPS["face"].start

    for row in range(BODY_LANDMARKS.index("left_shoulder"), face):
        joint = int((joints - marks[row]).norm(dim=1).argmin())
        origins = hips if joint in hips else [joint]  # SMPL-X's hip joints lie much closer together than a person's
        place = body.joints[origins].mean(0) + marks[row] - joints[origins].mean(0)
        _put(table, row, *_round_joint(body, joint, place), anny.landmarks.weights[row] @ owners)
    for side, points in _IRISES.items():
        joint = JOINT[f"{side}_eye"]
        ball = body.template[body.weights[:, joint] > 0.5]
        rows = range(face + points.start, face + points.stop)
        for row in rows:
            place = marks[row] - marks[rows[0]] + torch.cat([body.joints[joint, :2], ball[:, 2:].amax(0)])
            _put(table, row, *_round_joint(body, joint, place), torch.eye(JOINT_COUNT)[joint])
    return _at_vertices(body, table, TIPS)


def whole_body_landmarks(body: BodyModel, assets: Assets) -> Landmarks:
    """SMPL-X's own keypoints. The hips keep MediaPipe's places, which do the work of ExAvatar's locator offset."""
    table = _at_vertices(body, body.with_whole_body_landmarks().landmarks, HEAD_POINTS)
    # From the furthest turn to the right to the furthest to the left.
    jawline = assets.jawline[[*range(39, -1, -1), *range(40, 79)]]
    face = Spots(
        *(torch.cat([a[39], b]) for a, b in zip(vars(jawline).values(), vars(assets.inner_face).values(), strict=True))
    )
    rows, marks = LANDMARK_GROUPS["face"].start + torch.tensor(FACE_68), _on_surface(body, face)
    contour = _on_surface(body, Spots(jawline.corners.flatten(0, 1), jawline.barycentric.flatten(0, 1)))
    sources, coefficients, weights = (
        torch.cat([getattr(table, name).index_put((rows,), getattr(marks, name)), getattr(contour, name)])
        for name in ("sources", "coefficients", "weights")
    )
    extra = len(table.sources) + torch.arange(len(contour.sources)).view(-1, JAWLINE_POINTS)
    return Landmarks(sources, coefficients, weights, contour=extra, whole_body=True)


def on_flame(table: Landmarks, flame: BodyModel, head: Tensor, vertex_count: int) -> Landmarks:
    """SMPL-X's `table` for FLAME's mesh, whose vertices are its (H,) `head`. Those off the head mean nothing."""
    places = torch.zeros(vertex_count + JOINT_COUNT, dtype=torch.long)
    places[head], places[vertex_count:] = torch.arange(len(head)), len(head) + torch.arange(JOINT_COUNT)
    sources = places[table.sources]
    weights = torch.cat([flame.weights, torch.eye(JOINT_COUNT)])[sources]
    weights = F.normalize((table.coefficients.clamp(min=0)[..., None] * weights).sum(1), p=1)
    return replace(table, sources=sources, weights=weights)


def _on_surface(body: BodyModel, spots: Spots) -> Landmarks:
    sources = torch.cat([spots.corners, spots.corners[:, :1].expand(-1, _SOURCES - 3)], 1)
    return Landmarks(sources, F.pad(spots.barycentric, (0, _SOURCES - 3)), spots.blend(body.weights))


def _at_vertices(body: BodyModel, table: Landmarks, vertices: dict[str, int]) -> Landmarks:
    for name, vertex in vertices.items():
        _put(table, LANDMARK[name], torch.tensor(vertex), torch.eye(_SOURCES)[0], body.weights[vertex])
    return table


def _put(table: Landmarks, row: int, sources: Tensor, coefficients: Tensor, weights: Tensor) -> None:
    table.sources[row], table.coefficients[row], table.weights[row] = sources, coefficients, weights


def _round_joint(body: BodyModel, joint: int, place: Tensor) -> tuple[Tensor, Tensor]:
    """The (3,) `place` as a mix of a joint and vertices all round it, so that it follows the shape."""
    weights, offsets = body.weights[:, joint], body.template - body.joints[joint]
    near = (weights >= _NEIGHBOURHOOD * weights.max()).nonzero()[:, 0]
    near = near[offsets[near].norm(dim=1).argsort()[: max(len(near) // 2, _SOURCES)]]
    chosen = near[:1]
    while len(chosen) < _SOURCES - 1:
        chosen = torch.cat([chosen, near[torch.cdist(offsets[near], offsets[chosen]).amin(1).argmax(keepdim=True)]])
    shares = (place - body.joints[joint]) @ torch.linalg.pinv(offsets[chosen])
    return F.pad(chosen, (1, 0), value=len(offsets) + joint), F.pad(shares, (1, 0), value=float(1 - shares.sum()))
