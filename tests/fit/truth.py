"""What a perfect detector would report about the demo person. Tests of later stages use it too."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from splatar.body.model import BodyModel
from splatar.cli.pipeline.cache import baked_body
from splatar.demo.person import DemoPerson
from splatar.demo.scoring import true_body
from splatar.fit.evidence import Evidence, trace_outline
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.geometry.cameras import CameraPath, transform


@cache
def demo_person():
    return DemoPerson(BodyModel.load(baked_body()))


def true_height():
    heights = true_body(demo_person()).template[:, 1]
    return float(heights.max() - heights.min())


def observe(landmarks, camera):
    """From (T, L, 3) world landmarks. Those outside the picture, and faces that look away, are not seen."""
    points, local = camera.project(landmarks), transform(camera.viewmat, landmarks)
    seen = ((points > 0) & (points < torch.tensor([camera.width, camera.height]))).all(-1)
    ears = local[:, LANDMARK["left_ear"]] - local[:, LANDMARK["right_ear"]]
    seen[:, LANDMARK_GROUPS["face"]] &= (ears[:, :1] > 0.5 * ears.norm(dim=1, keepdim=True)).expand(-1, 478)
    for group in LANDMARK_GROUPS.values():
        # As the detector does it: depth runs along the ray to the group, and each group has its own origin.
        centre = local[:, group].mean(1, keepdim=True)
        offsets, ray = local[:, group] - centre, torch.nn.functional.normalize(centre, dim=-1)
        local[:, group] = torch.cat([offsets[..., :2], (offsets * ray).sum(-1, keepdim=True)], -1)
    return Observations(points.numpy(), seen.float().numpy(), local.numpy(), np.ones(len(points), bool))


def still_path(camera, count):
    return CameraPath(camera.viewmat.repeat(count, 1, 1), camera.K.repeat(count, 1, 1), camera.width, camera.height)


def evidence_of(observations, masks, camera, times):
    edges = torch.from_numpy(np.stack([trace_outline(mask) for mask in masks]))
    seen = map(torch.from_numpy, (observations.points, observations.confidence, observations.guesses))
    return Evidence(
        torch.arange(len(times)), times, *seen, edges[..., :2], edges[..., 2:], still_path(camera, len(times))
    )


def true_evidence(motion, camera):
    """The fit is told the true lens, but not where the camera stands: it is at the origin and looks along -z."""
    person, poses = demo_person(), motion.poses
    masks = [as_bytes(person.render(poses[row], camera)[1]) for row in range(len(poses))]
    unplaced = replace(camera, viewmat=torch.diag(torch.tensor([1.0, -1, -1, 1])))
    return evidence_of(observe(person.landmarks(poses), camera), masks, unplaced, motion.frames / motion.fps)


def as_bytes(image):
    return (255 * image + 0.5).clamp(0, 255).byte().contiguous().numpy()
