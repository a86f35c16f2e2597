"""The settings that choose among ExAvatar's parts."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from splatar.settings.sections import Section


class FieldSettings(Section):
    kind: Literal["direct", "paper"] = "direct"
    """What gives the splats their values: `direct` holds them on the mesh, `paper` is ExAvatar's triplanes and MLPs."""
    subdivisions: int = Field(2, ge=0, le=3)
    """For the `paper` field: how often every triangle is split in four. It ignores the `avatar` section."""
    pose_conditioning: bool = True
    """Whether offsets and colours may depend on the pose."""
    joint_offsets: bool = True
    """Whether training goes on moving the joints within the body."""


class LossSettings(Section):
    laplacian: float = Field(1.0, ge=0, le=1000)
    """A factor on the Laplacian penalties of offsets, scales and colours."""
    face: float = Field(0.0, ge=0, le=1000)
    """The weight of the face loss, which holds the face's mesh to its mean texture. The paper's is 0.8."""
    lpips: float = Field(0.0, ge=0, le=1000)
    """The weight of the LPIPS-VGG loss, which needs a download and, in practice, a GPU. The paper's is 0.2."""
    lpips_weights: Path | None = None
    """torchvision's ImageNet weights of VGG-16, as `.pth` or `.safetensors`, to use instead of the download."""
