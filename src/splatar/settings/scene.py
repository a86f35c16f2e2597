"""The settings of the cameras and the background."""

from typing import Literal

from pydantic import Field

from splatar.settings.sections import Section


class CameraSettings(Section):
    motion: Literal["auto", "ignore"] = "auto"
    """`auto` recovers the path of a moving camera with COLMAP. `ignore` fits the person relative to the camera."""
    key_frames: int = Field(40, ge=4, le=1000)
    """COLMAP reconstructs at most this many training frames. The others are located against its model."""
    max_side: int = Field(1280, ge=256, le=4096)
    """The longer side, in pixels, beyond which frames are scaled down for COLMAP."""
    check_rig: bool = True
    """Whether to stop if a rig's cameras disagree on where the person is."""


class SceneSettings(Section):
    enabled: bool = True
    """Whether to train a background, `scene.ply`, together with the person."""
    steps: int = Field(1_200, ge=1, le=1_000_000)
    """The background's training steps, of one frame each. A static camera takes a quarter as many."""
    max_splats: int = Field(100_000, ge=1_000, le=5_000_000)
    """Densification stops at this many splats."""
    max_side: int = Field(960, ge=64, le=4096)
    """The longer side, in pixels, beyond which frames are scaled down for the background's training."""
    harmonics: int = Field(1, ge=0, le=3)
    """The highest degree of the spherical harmonics. A static camera, which has one point of view, takes 0."""
    sharpen_masks: bool = True
    """Whether the masks are cut again, against the background and the avatar, part-way through training."""
    refine_cameras: bool = True
    """Whether the background's training refines the cameras that COLMAP recovered. Supplied ones are never changed."""
