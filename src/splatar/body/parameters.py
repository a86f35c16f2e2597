"""From the parameters of SMPL, SMPL-H or SMPL-X to poses of any body model."""

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.expressions import code_names
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.formats.parameters import Parameters
from splatar.formats.skeleton import FINGER_JOINTS

# Metres: about where each model's files have the pelvis joint.
_USUAL_PELVIS = {"smplx": (0.0, -0.35, 0.01), "smplh": (0.0, -0.24, 0.03), "smpl": (0.0, -0.24, 0.03)}


def to_poses(parameters: Parameters, body: BodyModel) -> tuple[Pose, tuple[str, ...]]:
    """A batch of T in the parameters' own space, and the names of its expressions, which `convert` takes."""
    rotations, transl, expression = (
        torch.tensor(values, dtype=torch.float32)
        for values in (parameters.rotations, parameters.transl, parameters.expression)
    )
    if parameters.relaxed_hands:
        fingers = slice(FINGER_JOINTS["left"].start, None)
        rotations[:, fingers] += body.rig.rest_pose[fingers].cpu()
    names = code_names(parameters.expression_space)[: expression.shape[1]]
    return Pose(rotations, transl + _pelvis(parameters, body), expression), names


def shape_values(parameters: Parameters, count: int) -> Tensor:
    """The first `count` shape values; zero where there are fewer."""
    return F.pad(torch.tensor(parameters.shape, dtype=torch.float32), (0, count - len(parameters.shape)))


def _pelvis(parameters: Parameters, body: BodyModel) -> Tensor:
    """(3,) the pelvis joint's place when `transl` is zero. Only the model's own files can say exactly."""
    if body.native_pelvis is None or parameters.model not in ("smplx", body.name):
        return torch.tensor(_USUAL_PELVIS[parameters.model.partition("-")[0]])
    mean, basis = body.native_pelvis.cpu().split([1, len(body.native_pelvis) - 1])
    return mean[0] + shape_values(parameters, len(basis)) @ basis
