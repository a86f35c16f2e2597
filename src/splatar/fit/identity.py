"""What sets one person's body apart from the model's mean."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.fit.skirt_mesh import SKIRT, with_skirt
from splatar.formats.skeleton import JOINT, JOINT_COUNT, JOINT_NAMES, MIRRORED_JOINTS
from splatar.formats.tensors import load_record, save_record

IDENTITY_FILE = "identity.safetensors"
_VERSION = 1
_FIXED_JOINTS = ("pelvis", "jaw", "left_eye", "right_eye")
_BONE_SPREAD, _FINGER_SPREAD = 0.005, 0.0015  # metres


@dataclass(frozen=True)
class Identity:
    """All in the bind pose."""

    shape: Tensor  # (S,) standard deviations
    joint_offsets: Tensor  # (55, 3) metres; each moves its joint with all that the joint carries
    face_offsets: Tensor  # (V, 3) metres
    clothing_offsets: Tensor  # (V, 3) metres, hair and shoes included
    # Clothes with a surface of their own. Under `SKIRT` is the (R, N, 3) wall that `with_skirt` takes.
    garments: dict[str, Tensor] = field(default_factory=dict)
    pivot_offsets: Tensor | None = None  # (B, 3) metres, from a dataset; each moves its joint alone
    whole_body: bool = False  # whether the landmarks seen of this person are COCO-WholeBody's

    @staticmethod
    def mean(body: BodyModel) -> "Identity":
        still = torch.zeros_like(body.template)
        return Identity(
            torch.zeros(len(body.shape_basis)),
            torch.zeros(JOINT_COUNT, 3),
            still,
            still,
            whole_body=body.landmarks.whole_body,
        )

    def applied(self, body: BodyModel) -> BodyModel:
        """The body with this person as its template. A skirt adds vertices after the body's own."""
        if self.whole_body and not body.landmarks.whole_body:
            body = body.with_whole_body_landmarks()
        vertices, joints = body.shaped(self.shape)
        if self.pivot_offsets is not None:
            joints = joints + self.pivot_offsets
        vertex_shifts, joint_shifts = joint_offset_effects(body, self.joint_offsets)
        person = replace(body, template=vertices + vertex_shifts, joints=joints + joint_shifts, flame=None)
        person = person.displaced(self.face_offsets + self.clothing_offsets)
        return with_skirt(person, self.garments[SKIRT]) if SKIRT in self.garments else person

    def height(self, body: BodyModel) -> float:
        """Metres, without hair and shoes."""
        heights = replace(self, clothing_offsets=torch.zeros_like(body.template)).applied(body).template[:, 1]
        return float(heights.max() - heights.min())

    def grown(self, body: BodyModel, factor: float) -> "Identity":
        """About `factor` times as tall, by the likeliest change of shape."""
        sole, crown = body.template[:, 1].argsort()[[0, -1]]
        growth = body.shape_basis[:, crown, 1] - body.shape_basis[:, sole, 1]
        return replace(self, shape=self.shape + (factor - 1) * self.height(body) * growth / growth.square().sum())

    def dressed(self, offsets: Tensor) -> "Identity":
        """With more clothing offsets, one for each vertex of the applied body."""
        count = len(self.clothing_offsets)
        garments = {
            name: wall + offsets[count:][: wall.numel() // 3].view_as(wall) for name, wall in self.garments.items()
        }
        return replace(self, clothing_offsets=self.clothing_offsets + offsets[:count], garments=garments)

    def save(self, path: Path) -> None:
        save_record(self, path, "identity", _VERSION)

    @staticmethod
    def load(path: Path) -> "Identity":
        return load_record(Identity, path, "identity", _VERSION)


def joint_offset_effects(body: BodyModel, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """How (..., 55, 3) joint offsets move the (..., V, 3) vertices and the (..., B, 3) joints."""
    joints = body.rig.lineage[:, :JOINT_COUNT] @ offsets
    return body.weights @ joints, joints


def joint_offset_modes() -> Tensor:
    """(M, 55, 3) metres per standard deviation: a basis of the joint offsets that are the same left and right."""
    modes = []
    for joint, (name, twin) in enumerate(zip(JOINT_NAMES, MIRRORED_JOINTS, strict=True)):
        if name in _FIXED_JOINTS or twin < joint:
            continue
        spread = _FINGER_SPREAD if joint > JOINT["right_eye"] else _BONE_SPREAD
        for axis in (1, 2) if twin == joint else (0, 1, 2):
            modes.append(torch.zeros(JOINT_COUNT, 3))
            modes[-1][joint, axis] = spread
            modes[-1][twin, axis] = -spread if axis == 0 else spread
    return torch.stack(modes)
