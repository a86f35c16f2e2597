"""A patterned avatar that needs no training, a motion for it, and the score that pictures of it are held to."""

from dataclasses import replace
from functools import cache

import torch

from splatar import Avatar, Motion, Pose
from splatar.avatar.layout import lay_out_splats
from splatar.avatar.rows import AXES, COLOR, OPACITY
from splatar.body.model import BodyModel
from splatar.cli.pipeline.cache import baked_body
from splatar.fit.skirt_mesh import plain_skirt, with_skirt
from splatar.motion.poses import named_pose

SHAPE = '<img src=x onerror="document.title=1"> big head'


def pattern(points):
    """(P, 3) colours, unlike on the two sides, at the front and back, and above and below."""
    return 0.5 + 0.35 * (points @ torch.tensor([[45.0, 9, -14], [11, 40, 23], [6, -25, 38]]) + 1).sin()


def dress(body):
    random = torch.Generator().manual_seed(0)
    layout = lay_out_splats(body, torch.full((len(body.template),), 0.012), 60_000)
    rows, count = layout.rows, len(layout.rows)
    rows[:, COLOR] = pattern(layout.binding.blend(body.template))
    rows[:, OPACITY] = 1 - 0.2 * torch.rand(count, generator=random)
    skews = torch.eye(3) + 0.2 * torch.randn(count, 3, 3, generator=random)
    rows[:, AXES] = (rows[:, AXES].view(-1, 3, 3) @ skews).flatten(1)
    shading = torch.tensor([0.1, -0.2, -0.5, -0.1]).repeat(len(body.template), 1)
    head = body.regions["head"][:, None]
    shapes = {SHAPE: 0.3 * head * (body.template - body.template[head[:, 0]].mean(0))}
    return Avatar(body, layout.binding, rows, shading, None, torch.ones(len(shading), dtype=torch.bool), shapes)


@cache
def mannequin(*, skirt=False):
    body = BodyModel.load(baked_body())
    return dress(with_skirt(body, plain_skirt(body, -0.4, 0.05)) if skirt else body)


def kick(avatar):
    """Source frames 10, 11 and 13. In the last it has travelled, turned past half a turn, and pulls a face."""
    last = named_pose(avatar, "high kick", "open mouth", "fist")
    last = replace(last, expression=avatar.pose(expression={"mouthSmileLeft": 1, "eyeBlinkRight": 1}).expression)
    last.rotations[0, 1], last.rotations[20, 0] = -2.9, -1.2
    last.translation[:] += torch.tensor([1.5, 0, -0.7])
    turned = avatar.pose({"pelvis": (0, 2.9, 0)})
    poses = Pose.concatenate([avatar.pose()[None], turned[None], last[None]])
    return Motion(poses, torch.tensor([10, 11, 13]), 10.0, avatar.body.rig.expression_names)


def psnr(image, wanted, where):
    """Over the pixels `where` alone, so that the empty background flatters nothing."""
    return float(-10 * (image.clamp(0, 1) - wanted.clamp(0, 1))[where].square().mean().log10())
