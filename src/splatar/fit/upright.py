"""Finding the world in which the person stands upright."""

from dataclasses import replace

import roma
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.formats.landmarks import LANDMARK
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import CameraPath, transform

_ANKLES = ("left_ankle", "right_ankle")


def upright_world(figure: Figure, evidence: Evidence, poses: Pose) -> Tensor:
    """The (4, 4) rigid map to a world with y up, the floor at y = 0, and the person round the origin.

    A standing person balances, so on average their weight is straight above their feet. Where no view shows them
    standing, the trunk's mean direction has to do.
    """
    posed = figure.posed(poses)
    joints = posed.joints
    feet = joints[:, [JOINT[name] for name in _ANKLES]].mean(1)
    axis = joints[:, JOINT["spine3"]] - feet
    rest = figure.posed(figure.body.rig.at_rest()[None]).joints[0]
    height = (rest[JOINT["spine3"]] - rest[[JOINT[name] for name in _ANKLES]].mean(0)).norm()
    standing = (evidence.confidence[:, [LANDMARK[name] for name in _ANKLES]] > 0).all(1)
    standing &= axis.norm(dim=-1) > 0.9 * height
    up = F.normalize(axis[standing].sum(0) if standing.any() else posed.orientations[:, 0, :, 1].sum(0), dim=0)

    right = evidence.cameras.viewmats[0, 0, :3]
    forward = F.normalize(torch.linalg.cross(right, up), dim=0)
    world = torch.eye(4)
    world[:3, :3] = torch.stack([torch.linalg.cross(up, forward), up, forward])
    soles = posed.locate(figure.body.regions["feet"].nonzero()[::8, 0]) @ up
    world[:3, 3] = -world[:3, :3] @ poses.translation.mean(0)
    world[1, 3] = -soles.amin(1).median()
    return world


def moved_to(world: Tensor, poses: Pose, cameras: CameraPath) -> tuple[Pose, CameraPath]:
    """The same pictures, after the (4, 4) rigid map `world`."""
    rotations = poses.rotations.clone()
    rotations[:, 0] = roma.rotmat_to_rotvec(world[:3, :3] @ roma.rotvec_to_rotmat(rotations[:, 0]))
    poses = replace(poses, rotations=rotations, translation=transform(world, poses.translation))
    return poses, replace(cameras, viewmats=cameras.viewmats @ world.inverse())
