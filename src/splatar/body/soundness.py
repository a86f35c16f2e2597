"""Whether a body model that came from a file can be posed, framed and exported."""

import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.formats.skeleton import JOINT_COUNT, JOINT_PARENTS

_REGIONS = ("head", "neck", "face", "eyes", "feet", "left_hand", "right_hand")  # Every body has some of each.
_FURTHEST = 1000  # Metres, weights and radians are all far smaller.


def is_sound(body: BodyModel) -> bool:
    rig, vertices, bones = body.rig, len(body.template), len(body.joints)
    expressions, twists = len(rig.expression_names), bones - JOINT_COUNT
    floats = [
        (body.template, (vertices, 3)),
        (body.corner_uvs, (len(body.faces), 3, 2)),
        (body.joints, (bones, 3)),
        (body.weights, (vertices, bones)),
        (body.expression_basis, (expressions, vertices, 3)),
        (rig.bind_to_zero, (bones, 3, 3)),
        (rig.twist_axes, (twists, 3)),
        (rig.twist_shares, (twists,)),
        (rig.jaw_to_expression, (3, expressions)),
        (rig.rest_pose, (JOINT_COUNT, 3)),
        (rig.pose_limits, (2, JOINT_COUNT, 3)),
    ]
    indices: list[tuple[Tensor, tuple[int, ...], int | Tensor]] = [
        (body.faces, (len(body.faces), 3), vertices),
        (rig.twist_joints, (twists,), JOINT_COUNT),
        (rig.parents[1:], (bones - 1,), torch.arange(1, bones)),
    ]
    return bool(
        all((each.shape, each.dtype) == (shape, torch.float32) for each, shape in floats)
        and all(max(map(abs, each.aminmax())) < _FURTHEST for each, _ in floats if each.numel())
        and all((each.shape, each.dtype) == (shape, torch.int64) for each, shape, _ in indices)
        and all(((each >= 0) & (each < count)).all() for each, _, count in indices)
        and all((each.shape, each.dtype) == ((vertices,), torch.bool) for each in body.regions.values())
        and all(name in body.regions and body.regions[name].any() for name in _REGIONS)
        and all(isinstance(name, str) for name in rig.expression_names)
        and rig.parents[:JOINT_COUNT].tolist() == list(JOINT_PARENTS)
        and (body.weights.sum(1) - 1).abs().max() < 0.01
        and (rig.bind_to_zero.det() - 1).abs().max() < 0.01
        and min(body.template.std(0).min(), body.joints.std(0).min()) > 0.001
    )
