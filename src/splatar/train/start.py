"""The field that a phase of training starts from: splats laid out and coloured by what the frames show."""

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.correctives import KeyPoses
from splatar.avatar.field import DirectField
from splatar.avatar.layout import lay_out_splats
from splatar.avatar.rows import COLOR
from splatar.body.model import BodyModel
from splatar.body.parts import body_parts, by_part
from splatar.fit.identity import joint_offset_modes
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGER_JOINTS, JOINT_COUNT
from splatar.geometry.meshes import adjacency, row_normalized
from splatar.settings.sections import AvatarSettings
from splatar.train.first_colors import first_colors
from splatar.train.parts import Switches
from splatar.train.regularizers import mesh_channels
from splatar.train.sightings import Survey

_REFINED_SHAPES = slice(1, 8)  # the first is the person's size, which is given
_SHAPE_UNIT = 0.1  # standard deviations
_OFFSET_UNIT, _SHADING_UNIT = 0.1, 0.003  # pixels, and the logarithm of a brightness
_MOBILITY = {"hands": 0.2, "lids": 0.1, "ears": 0.3, "lips": 0.3, "interior": 0}  # of single vertices
_ORDINARY_DETAIL = 0.006  # the contrast that gets the spacing asked for
_FINEST, _COARSEST = 0.7, 2.0  # factors on the spacing
_UNSEEN_SPACING, _HAND_SPACING = 0.008, 0.0022  # metres; wider splats would fatten the fingers
_USUAL_SHADING = (0, -0.1, -0.4, 0)  # light from the front and above gives unseen parts their form
_HAND_SHADING = (0, -0.1, -0.7, 0)  # hands have almost one colour, so only dark edges tell the fingers apart


def start_field(
    body: BodyModel, poses: Pose, survey: Survey, avatar: AvatarSettings, shrink: int, switches: Switches
) -> DirectField:
    """The survey's targets are `shrink` times smaller than the frames, and the spacing is in their pixels."""
    pixel, trust = survey.metres_per_pixel(), survey.trust
    layout = lay_out_splats(body, _spacings(body, survey, avatar.spacing * pixel), avatar.max_splats // shrink)
    layout.rows[:, COLOR] = first_colors(body, layout.binding, survey.colors(layout.binding), trust)
    mobility = by_part(body, 1, _MOBILITY)
    units = mesh_channels(_OFFSET_UNIT * pixel * mobility, _SHADING_UNIT * trust * mobility)
    shading = (1 - trust[:, None]) * torch.tensor(_USUAL_SHADING)
    shading[body_parts(body)["hands"]] = torch.tensor(_HAND_SHADING)
    first_values = F.pad(shading, (3, 0))
    modes = _shape_modes(body, switches.joint_offsets)
    key_poses = KeyPoses.of(poses, avatar.key_poses)
    return DirectField(body, layout, key_poses, poses, survey.correctives, modes, first_values, units, survey.device)


def _spacings(body: BodyModel, survey: Survey, usual: float) -> Tensor:
    """(V,) metres between splats: fine where the frames show detail and on face and hands, coarse where unseen."""
    detail = survey.detail()
    neighbours = row_normalized(adjacency(body.faces.numpy(), len(detail)))
    detail = torch.maximum(detail, torch.from_numpy(neighbours @ detail.numpy()).float())
    factors = (_ORDINARY_DETAIL / detail.clamp(min=1e-6)).sqrt().clamp(_FINEST, _COARSEST)
    parts = body_parts(body)
    facial = parts["face"] | parts["eyes"] | parts["teeth"]
    spacings = usual * torch.where(facial | parts["hands"], factors.clamp(max=1), factors)
    near_filmed = torch.from_numpy(neighbours @ survey.filmed.float().numpy() > 0)
    spacings = torch.where(near_filmed | facial, spacings, spacings.clamp(min=_UNSEEN_SPACING))
    return torch.where(parts["hands"], torch.where(near_filmed, spacings, 1).clamp(max=_HAND_SPACING), spacings)


def _shape_modes(body: BodyModel, joint_offsets: bool) -> tuple[Tensor, Tensor]:
    """The leading shapes, then the joint offsets. Those move only the pivots: the surface is the field's."""
    modes = joint_offset_modes()
    modes = modes[~modes[:, FINGER_JOINTS["left"]].flatten(1).any(1)]  # a few pixels cannot place a knuckle
    pivots = F.pad(modes if joint_offsets else modes[:0], (0, 0, 0, len(body.joints) - JOINT_COUNT))
    vertices, joints = (_SHAPE_UNIT * basis[_REFINED_SHAPES] for basis in (body.shape_basis, body.joint_shape_basis))
    return vertices, torch.cat([joints, pivots])
