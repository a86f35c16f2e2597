"""Place landmarks on the body model where a detector saw them in views of known people."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import least_squares, linear_sum_assignment
from torch import Tensor

from splatar.body.anny.bones import BONE, BONE_NAMES, BONE_PARENTS
from splatar.body.model import BodyModel
from splatar.formats.landmarks import BODY_LANDMARKS, FACE_LANDMARKS, HAND_LANDMARKS, LANDMARK, LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.skeleton import mirrored_name
from splatar.geometry.cameras import Camera, transform

FLIP = torch.tensor([-1.0, 1.0, 1.0])


@dataclass(frozen=True)
class View:
    shape: Tensor  # (S,)
    pose: Pose
    camera: Camera
    pixels: Tensor  # (L, 2), NaN where the detector found nothing

    def misses(self, points: Tensor, landmark: int | slice) -> Tensor:
        """(..., 2): how far, in metres across the line of sight, (..., 3) world points are from a detection."""
        seen = transform(self.camera.viewmat, points)
        ray = (self.pixels[landmark] - self.camera.K[:2, 2]) / self.camera.K[0, 0]
        return seen[..., :2] - ray * seen[..., 2:]


def _hinged(joint: str) -> tuple[str, dict[str, float]]:
    return joint, {joint: 0.5, BONE_NAMES[BONE_PARENTS[BONE[joint]]]: 0.5}


# For each landmark of the middle and the left: the joint that it lies near, and the bones that carry it.
_INNER: dict[str, tuple[str, dict[str, float]]] = {
    **{name: ("left_eye", {"head": 1.0}) for name in BODY_LANDMARKS[1:4]},
    **{name: ("jaw", {"head": 1.0}) for name in ("nose", "left_ear", "left_mouth")},
    "left_shoulder": ("left_shoulder", {"left_collar": 0.7, "left_upper_arm_twist": 0.3}),
    **{name: _hinged(name) for name in ("left_elbow", "left_knee", "left_ankle")},
    "left_wrist": ("left_wrist", {"left_wrist_twist": 0.5, "left_wrist": 0.5}),
    **{f"left_{finger}": (f"left_{finger}1", {"left_wrist": 1.0}) for finger in ("pinky", "index", "thumb")},
    "left_hip": ("left_hip", {"pelvis": 1.0}),
    "left_heel": ("left_ankle", {"left_ankle": 1.0}),
    "left_foot_index": ("left_foot", {"left_ankle": 0.5, "left_foot": 0.5}),
    "left_hand_0": ("left_wrist", {"left_wrist": 1.0}),
    **{
        HAND_LANDMARKS["left"][4 * number + place]: (
            _hinged(f"left_{finger}{place}") if place < 4 else (f"left_{finger}3", {f"left_{finger}3": 1.0})
        )
        for number, finger in enumerate(("thumb", "index", "middle", "ring", "pinky"))
        for place in (1, 2, 3, 4)
    },
}


def place_inner_landmarks(body: BodyModel, body_views: list[View], hand_views: list[View]) -> dict[str, dict]:
    """Body and hand landmarks: the offset from a joint that the views, on both sides, agree on best."""
    table = {}
    body_rigs, hand_rigs = ([_posed_rig(body, view) for view in views] for views in (body_views, hand_views))
    for name, (joint, bones) in _INNER.items():
        views, rigs, scale = (hand_views, hand_rigs, 0.003) if "hand" in name else (body_views, body_rigs, 0.012)
        point = body.joints[BONE[joint]] + _triangulate(name, joint, bones, views, rigs, scale)
        if name == mirrored_name(name):
            point[0] = 0
        mix = _tetrahedron(body, joint, point)
        table[name] = {"mix": mix, "bones": bones}
        table[mirrored_name(name)] = {
            "mix": {mirrored_name(k) if k in BONE else str(int(body.mirror[int(k)])): v for k, v in mix.items()},
            "bones": {mirrored_name(bone): weight for bone, weight in bones.items()},
        }
    return table


def _posed_rig(body: BodyModel, view: View) -> tuple[Tensor, Tensor, Tensor]:
    """A view's bind-pose joints, its bone transforms, and its person's size against the template's."""
    joints = body.shaped(view.shape)[1]
    return joints, body.rig.bone_transforms(joints, view.pose), joints.norm() / body.joints.norm()


def _triangulate(name: str, joint: str, bones: dict[str, float], views: list[View], rigs: list, scale: float) -> Tensor:
    """The (3,) offset. Misses are affine in it, so four probes describe each view."""
    probes, rows = torch.cat([torch.zeros(1, 3), torch.eye(3)]), []
    for view, (joints, transforms, size) in zip(views, rigs, strict=True):
        for rename, flip in ((str, 1), (mirrored_name, FLIP)):
            blend = torch.stack([weight * transforms[BONE[rename(bone)]] for bone, weight in bones.items()]).sum(0)
            points = transform(blend, joints[BONE[rename(joint)]] + size * flip * probes)
            rows.append(view.misses(points, LANDMARK[rename(name)]))
    misses = np.stack([row.double().numpy() for row in rows if row.isfinite().all()])
    base, slopes = misses[:, 0], misses[:, 1:] - misses[:, :1]
    offset = np.zeros(3)
    for loss in ("soft_l1", "cauchy"):
        offset = least_squares(lambda o: (base + o @ slopes).ravel(), offset, loss=loss, f_scale=scale).x
    return torch.tensor(offset).float()


def _tetrahedron(body: BodyModel, joint: str, point: Tensor) -> dict[str, float]:
    """`point` as an affine mix of a joint and three vertices near it that expressions hardly move."""
    origin = body.joints[BONE[joint]]
    distances = (body.template - point).norm(dim=1) + 5 * body.expression_basis.norm(dim=-1).amax(0)
    near = (distances + body.regions["eyes"]).argsort()[:300]
    triples = near[torch.randint(len(near), (20000, 3), generator=torch.Generator().manual_seed(0))]
    edges = (body.template[triples] - origin).double()
    sound = torch.linalg.det(edges).abs() > 0.02 * edges.norm(dim=-1).prod(-1)
    shares = torch.linalg.solve(edges[sound].mT, (point - origin).double().expand(int(sound.sum()), 3))
    best = (shares * (0.02 + distances[triples[sound]])).square().sum(1).argmin()
    mix = {str(int(v)): round(float(s), 4) for v, s in zip(triples[sound][best], shares[best], strict=True)}
    return {joint: round(1 - sum(mix.values()), 4), **mix}


def place_face_landmarks(body: BodyModel, views: list[View], visible: Tensor) -> dict[str, dict]:
    """For each face landmark, the point of the `visible` (F,) faces with the least miss.

    The first view is frontal and symmetric. Each view also counts as its own mirror image.
    """
    face = LANDMARK_GROUPS["face"]
    views = [replace(view, pixels=view.pixels[face]) for view in views if view.pixels[face].isfinite().all()]
    twins = _mirror_pairs(views[0].pixels)
    posed = [body.posed(*body.shaped(view.shape), view.pose) for view in views]

    def cost(corners: Tensor, shares: Tensor, landmark: int) -> Tensor:
        misses = [
            view.misses((vertices[index] * shares[..., None]).sum(-2), seen)
            for view, vertices in zip(views, posed, strict=True)
            for index, seen in ((corners, landmark), (body.mirror[corners], twins[landmark]))
        ]
        return (torch.stack(misses).square().sum(-1) + 0.001**2).sqrt().mean(0)

    steps = torch.tensor([(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]) / 12
    on_eye = body.regions["eyes"][body.faces].all(1)
    table = {}
    for landmark, name in enumerate(FACE_LANDMARKS):
        if name in table:
            continue
        faces = body.faces[visible & (on_eye == (landmark >= 468))]
        near = views[0].misses(posed[0][faces].mean(1), landmark).norm(dim=-1).argsort()[:400]
        faces = faces[near][cost(faces[near], torch.full((3,), 1 / 3), landmark).argsort()[:40]]
        corners, shares = faces.repeat_interleave(len(steps), 0), steps.repeat(len(faces), 1)
        best = cost(corners, shares, landmark).argmin()
        for side, index in ((twins[landmark], body.mirror[corners[best]]), (landmark, corners[best])):
            mix = {str(int(v)): round(float(s), 4) for v, s in zip(index, shares[best], strict=True) if s > 0}
            table[FACE_LANDMARKS[side]] = {"mix": mix}
    return table


def _mirror_pairs(pixels: Tensor) -> list[int]:
    """Each face landmark's twin, from a frontal detection (478, 2)."""
    centred = pixels - pixels.mean(0)
    distances = torch.cdist(centred, centred * FLIP[:2]).square()
    twins = linear_sum_assignment((distances + distances.T).numpy())[1]
    assert (twins[twins] == np.arange(len(twins))).all()
    return twins.tolist()
