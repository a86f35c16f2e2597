"""`metrics.json`: scores on held-out frames, each under the name of its protocol."""

from splatar.formats.documents import Document

METRICS_FILE = "metrics.json"
PROTOCOLS = {
    "strict": "The avatar alone, never masked. Its pose comes from the frame's landmarks and mask, and from the "
    "poses of the training frames; the frame's colours play no part.",
    "fitted": "The avatar alone, never masked, after its pose, translation and expression were fitted to the frame.",
}


class Scores(Document):
    """The render over white against the photo whitened by splatar's own mask, on that mask's tight box."""

    psnr: float  # decibels
    ssim: float
    inside: float  # PSNR away from the mask's outline
    iou: float  # of alpha and mask, each above one half


class ProtocolScores(Document):
    description: str
    mean: Scores
    frames: dict[int, Scores]  # by source frame


class Metrics(Document):
    protocols: dict[str, ProtocolScores]  # empty when no held-out frame shows the person
