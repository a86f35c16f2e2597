"""A result of the demo video against the truth, which no real video has."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.body.postures import curled_fingers, symmetric_pose
from splatar.demo.performance import SECONDS, expression
from splatar.demo.person import DemoPerson
from splatar.demo.video import demo_camera
from splatar.evaluate.metrics import score
from splatar.evaluate.scores import Scores
from splatar.fit.figure import Figure
from splatar.formats.cameras import Cameras
from splatar.formats.motion import Motion, Pose
from splatar.formats.skeleton import FINGER_JOINTS, FINGERS, JOINT, JOINT_COUNT
from splatar.geometry.procrustes import fit_similarity

_LIMB_JOINTS = slice(0, JOINT["jaw"])
_AZIMUTHS = (0.6, -1.2, 2.6)  # radians from the video's camera


@dataclass(frozen=True)
class MotionErrors:
    """After one similarity transform for the whole video, since one camera sees neither origin nor unit."""

    joints: float  # metres, the mean over trunk, limbs and head
    fingers: float  # metres, the mean over finger joints, measured from their wrist
    tilt: float  # degrees between the fitted up direction and the true one
    scale: float  # true metres for each fitted one


@dataclass(frozen=True)
class DemoScores:
    motion: MotionErrors
    focal: float  # the fitted focal length over the true one
    unseen: dict[str, list[Scores]]  # by pose, for each camera


@torch.no_grad()
def score_demo(person: DemoPerson, results: Path) -> DemoScores:
    """For one subject's folder of results, made from `make_demo_video` at any size and frame count."""
    avatar, motion = Avatar.load(results / "avatar.safetensors"), Motion.load(results / "motion.npz")
    cameras = Cameras.load(results / "cameras.json")
    size, truth = (cameras.width, cameras.height), person.motion(round(motion.fps * SECONDS)).poses[motion.frames]
    errors = motion_errors(person, truth, avatar.body, motion.poses)
    unseen = {
        name: [_score_view(person, avatar, errors.scale, pose, size, azimuth) for azimuth in _AZIMUTHS]
        for name, pose in unseen_poses(person).items()
    }
    return DemoScores(errors, cameras.views[0].K[0][0] / float(demo_camera(size).K[0, 0]), unseen)


def true_body(person: DemoPerson) -> BodyModel:
    """The body with the undressed person as its template."""
    vertices, joints = person.body.shaped(person.shape)
    return replace(person.body, template=vertices, joints=joints)


def motion_errors(person: DemoPerson, truth: Pose, body: BodyModel, poses: Pose) -> MotionErrors:
    """How far `body` in its T `poses` is from the person in the T true ones."""
    true, fitted = _joints(true_body(person), truth), _joints(body, poses)
    limbs = (joints[:, _LIMB_JOINTS].flatten(0, 1) for joints in (fitted, true))
    placing = fit_similarity(*limbs)
    misses = placing.apply(fitted) - true
    fingers = [misses[:, joints] - misses[:, [JOINT[f"{side}_wrist"]]] for side, joints in FINGER_JOINTS.items()]
    return MotionErrors(
        joints=float(misses[:, _LIMB_JOINTS].norm(dim=-1).mean()),
        fingers=float(torch.cat(fingers).norm(dim=-1).mean()),
        tilt=math.degrees(placing.turn[1, 1].clamp(-1, 1).acos()),
        scale=float(placing.scale),
    )


def unseen_poses(person: DemoPerson) -> dict[str, Pose]:
    """Poses that the performance never comes near."""
    rig = person.body.rig
    stride = rig.rest_pose.clone()
    for joint, bend in {"left_hip": -0.5, "left_knee": 0.3, "right_hip": 0.3, "right_knee": 0.5}.items():
        stride[JOINT[joint], 0] += bend
    for joint, swing in {"left_shoulder": 0.4, "right_shoulder": -0.5}.items():
        stride[JOINT[joint], 0] += swing
    cheer = symmetric_pose({"left_hip": (0, 0, 0.2), "left_shoulder": (0, 0, 0.2), "left_elbow": (0, -0.6, 0)})
    legs = {"left_hip": (-1.0, 0, 0.15), "left_knee": (1.3, 0, 0), "left_ankle": (-0.3, 0, 0)}
    squat = symmetric_pose(legs | {"spine1": (0.3, 0, 0), "left_shoulder": (0, -1.1, -0.3)})
    rotations = {"stride": stride, "arms out": cheer + curled_fingers(dict.fromkeys(FINGERS, 0.9)), "squat": squat}
    face = expression(rig, mouthPucker=0.6, browDown=0.5)
    return {name: person.grounded(Pose(values, torch.zeros(3), face)) for name, values in rotations.items()}


def _joints(body: BodyModel, poses: Pose) -> Tensor:
    return Figure.of(body).posed(poses).joints[:, :JOINT_COUNT]


def _score_view(
    person: DemoPerson, avatar: Avatar, scale: float, pose: Pose, size: tuple[int, int], azimuth: float
) -> Scores:
    """The avatar takes the true rotations as they are. Only its size and its place are matched to the person's."""
    camera = demo_camera(size, azimuth)
    colour, coverage = person.render(pose, camera)
    true, own = (_joints(body, pose[None])[0, _LIMB_JOINTS].mean(0) for body in (true_body(person), avatar.body))
    viewmat = camera.viewmat.clone()
    viewmat[:3, 3] /= scale
    placed = replace(pose, translation=pose.translation + true / scale - own)
    image, alpha = avatar.render(placed, replace(camera, viewmat=viewmat))
    photo, mask = ((255 * layer + 0.5).byte().numpy() for layer in (colour + 1 - coverage[..., None], coverage))
    return score(image.numpy(), alpha.numpy(), photo, mask)
