"""The settings of the caricature."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from splatar.settings.sections import Section

BUILT_IN_REGIONS = ("nose", "ears", "chin", "lips", "cheeks", "brow")
ABLATIONS: dict[str, dict[str, object]] = {
    "deform-only": {"steps": 0},
    "real-only": {"warped_share": 0, "retouch": False},
    "warped-only": {"warped_share": 1, "retouch": False},
    "alternating": {"warped_share": 0.5, "retouch": False},
    "retouched": {},
    "hair-not-frozen": {"freeze_hair": False},
}


class Region(Section):
    points: tuple[Annotated[int, Field(ge=0, le=467)], ...] = Field(min_length=1)
    """Indices of MediaPipe's face points."""
    radius: float = Field(0.02, ge=0.003, le=0.1)
    """Metres along the skin round those points."""


class CaricatureSettings(Section):
    enabled: bool = False
    """Whether to make `caricature/avatar.safetensors`."""
    mode: Literal["both", "curvature", "distinctive"] = "both"
    """What to exaggerate: what is curved, as the paper does; what sets this head apart from the average; or both."""
    gamma: float = Field(0.35, gt=0, le=1)
    """The exponent on the curvature at full strength. The paper's is 0.25. It scales the other edits too."""
    regions: dict[str, Annotated[float, Field(ge=-2, le=3)]] = Field({})
    """Strengths of regions to add to the whole caricature, such as `{nose: 1}`. Each has its own slider anyway."""
    own_regions: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,30}$")], Region] = Field({}, max_length=16)
    """More regions, such as `{jaw: {points: [172, 397], radius: 0.03}}`: MediaPipe's face points, and metres."""
    steps: int = Field(2000, ge=0, le=10_000_000)
    """Training steps. 0 only deforms the ordinary avatar."""
    warped_share: float = Field(0.8, ge=0, le=1)
    """The share of the steps that learn from warped frames; the others learn from real ones."""
    retouch: bool = True
    """Whether warped frames teach changes that grow with the strength, and not, as in the paper, the splats."""
    freeze_hair: bool = True
    """Whether the hair's splats stand still in the warped steps."""

    @model_validator(mode="after")
    def _check_regions(self) -> Self:
        known = [*BUILT_IN_REGIONS, *self.own_regions]
        if unknown := [name for name in self.regions if name not in known]:
            raise ValueError(f"There is no region {unknown[0]!r}; choose from {', '.join(known)}.")
        return self


class CaricatureEvalSettings(Section):
    clip: str | None = None
    """A CLIP model on Hugging Face, for CLIP-I, CLIP-D and CLIP-C. The paper's is `openai/clip-vit-base-patch32`."""
    dino: str | None = None
    """A DINO model on Hugging Face, for the DINO score, such as `facebook/dinov2-small`."""
    diffusion: Path | None = None
    """A folder with a Stable Diffusion checkpoint for diffusers, for the SD score."""
    source_prompt: str = "A realistic neutral head with natural lighting."
    """What the real frames show, for CLIP-D. The default is the paper's."""
    edit_prompt: str = (
        "A photorealistic caricature of a head with a highly exaggerated nose and large ears, under natural lighting."
    )
    """What the caricature should show. The default is the paper's."""
