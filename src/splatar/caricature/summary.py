"""The caricature's files."""

from splatar.formats.documents import Document

SUMMARY_FILE, AVATAR_FILE = "summary.json", "avatar.safetensors"  # in its folder
SCORES_FILE = "caricature.json"  # beside it


class BlendError(Document):
    """Half the curvature's blend shape against the exact solution at half its gamma, where the two differ most."""

    largest: float  # of any vertex, as a share of the head's size
    energy: float  # the norm of the error's gradient, metres
    bound: float  # the paper's bound on that


class CaricatureSummary(Document):
    refusal: str | None = None  # why there is no caricature, as a sentence
    blend_error: BlendError | None = None
    frames: tuple[int, ...] = ()  # the source frames trained on


class CaricatureScores(Document):
    """Means over held-out frames. `real` and `warped` are PSNRs, at 0 and at 1, on the pixels that a warp keeps."""

    frames: tuple[int, ...]
    trained: dict[str, float]
    baseline: dict[str, float]  # the ordinary avatar, only deformed
