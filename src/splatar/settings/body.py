"""The settings of the body model and the pose regressors."""

from pathlib import Path
from typing import Literal

from splatar.settings.sections import Section


class BodySettings(Section):
    model: Literal["anny", "smplx"] = "anny"
    """`smplx` is SMPL-X with FLAME's face, from your own downloads."""
    folder: Path | None = None
    """The folder with the unpacked SMPL-X and FLAME downloads. Unset: `~/splatar-models`."""
    gender: Literal["male", "female", "neutral"] = "male"
    """Which SMPL-X model to use. ExAvatar takes the male one for everybody."""


class RegressorSettings(Section):
    body: Literal["none", "hand4whole"] = "none"
    """The network whose poses start and steady the fit."""
    face: Literal["none", "deca"] = "none"
    """The network whose face shape and expressions start and steady the FLAME fit."""
    hand4whole: Path | None = None
    """Your checkout of Hand4Whole, with its weights. Unset: `~/splatar-models/Hand4Whole_RELEASE`."""
    deca: Path | None = None
    """Your checkout of DECA, with its weights. Unset: `~/splatar-models/DECA`."""
    python: Path | None = None
    """A Python that can run them. Unset: conda builds an environment for each, from its file under `envs/`."""


def models_folder() -> Path:
    return Path.home() / "splatar-models"
