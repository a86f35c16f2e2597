"""Finding the world, in metres, in which the person stands upright on the floor."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure, PosedFigure
from splatar.fit.ground import find_ground
from splatar.fit.supplied import moved
from splatar.formats.cameras import Cameras
from splatar.formats.landmarks import LANDMARK
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.geometry.cameras import CameraPath, transform

_ANKLES = ("left_ankle", "right_ankle")
_SUPPORTS = (*_ANKLES, "left_foot", "right_foot")
_MIN_FEET_SHARE = 0.25  # of the views; with fewer, the trunk is taken to stay where it is


def fitting_cameras(given: Cameras) -> CameraPath:
    """The cameras to fit a body with. One camera stays at the origin for as long as its world's unit is unknown."""
    path = CameraPath.of(given)
    if not given.calibrated and not given.is_rig:
        path.viewmats[:, :3, 3] = 0
    return path


def in_final_world(
    figure: Figure, evidence: Evidence, poses: Pose, training: Tensor, given: Cameras
) -> tuple[Pose, Cameras]:
    """The same pictures as `poses` make in the evidence, in the world that the (T,) `training` views show."""
    if given.calibrated:
        return poses, given
    if given.is_rig:
        world = upright_world(figure, evidence.select(training), poses[training])
        poses, path = moved_to(world, poses, evidence.cameras)
        return poses, path.written_into(given.model_copy(update={"metric": True}))
    viewmats, points = CameraPath.of(given).viewmats, torch.tensor(given.points).view(-1, 6)[:, :3]
    centres, seen = viewmats.inverse()[:, :3, 3], evidence.select(training)
    posed = figure.posed(poses[training])
    up, feet = _body_up(posed, seen), _shows_feet(seen)
    if feet.float().mean() < _MIN_FEET_SHARE:
        ground = find_ground(posed.joints[:, [JOINT["spine3"]]], None, seen.times, centres[training], points, up)
    else:
        soles, supports = _soles(posed)[feet], posed.joints[feet][:, [JOINT[name] for name in _SUPPORTS]]
        lowest = soles[torch.arange(len(soles)), (soles @ up).argmin(1)]
        ground = find_ground(supports, lowest, seen.times[feet], centres[training][feet], points, up)

    poses = replace(poses, translation=poses.translation + ground.scale * centres)
    viewmats[:, :3, 3] *= ground.scale
    world = upright_world(figure, seen, poses[training], ground.up)
    poses, path = moved_to(world, poses, replace(evidence.cameras, viewmats=viewmats))
    places = transform(world, ground.scale * points).tolist()
    placed = [(*place, *point[3:]) for place, point in zip(places, given.points, strict=True)]
    return poses, path.written_into(given.model_copy(update={"points": tuple(placed)}))


def upright_world(figure: Figure, evidence: Evidence, poses: Pose, up: Tensor | None = None) -> Tensor:
    """The (4, 4) rigid map to a world with y `up`, the floor at y = 0, and the person round the origin."""
    posed = figure.posed(poses)
    up = _body_up(posed, evidence) if up is None else up
    right = evidence.cameras.viewmats[0, 0, :3]
    forward = F.normalize(torch.linalg.cross(right, up), dim=0)
    world = torch.eye(4)
    world[:3, :3] = torch.stack([torch.linalg.cross(up, forward), up, forward])
    world[:3, 3] = -world[:3, :3] @ poses.translation.mean(0)
    world[1, 3] = -(_soles(posed) @ up).amin(1).median()
    return world


def _soles(posed: PosedFigure) -> Tensor:
    return posed.locate(posed.figure.body.regions["feet"].nonzero()[::8, 0])


def _shows_feet(evidence: Evidence) -> Tensor:
    return (evidence.confidence[:, [LANDMARK[name] for name in _ANKLES]] > 0).all(1)


def _body_up(posed: PosedFigure, evidence: Evidence) -> Tensor:
    """A standing person balances, so on average their weight is straight above their feet.

    Where no view shows them standing, the trunk's mean direction has to do.
    """
    ankles = [JOINT[name] for name in _ANKLES]
    axis = posed.joints[:, JOINT["spine3"]] - posed.joints[:, ankles].mean(1)
    rest = posed.figure.posed(posed.figure.body.rig.at_rest()[None]).joints[0]
    standing = _shows_feet(evidence) & (axis.norm(dim=-1) > 0.9 * (rest[JOINT["spine3"]] - rest[ankles].mean(0)).norm())
    return F.normalize(axis[standing].sum(0) if standing.any() else posed.orientations[:, 0, :, 1].sum(0), dim=0)


def moved_to(world: Tensor, poses: Pose, cameras: CameraPath) -> tuple[Pose, CameraPath]:
    """The same pictures, after the (4, 4) rigid map `world`, or after (T, 4, 4), one for each view."""
    return moved(world, poses), replace(cameras, viewmats=cameras.viewmats @ world.inverse())
