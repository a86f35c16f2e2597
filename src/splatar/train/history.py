"""`training.json`: what a training run did."""

from splatar.formats.documents import Document


class TrainingHistory(Document):
    splat_count: int
    frames: tuple[int, ...]  # the source frames trained on
    steps: tuple[int, ...]  # the last step of each stretch of the curve
    losses: tuple[float, ...]  # the mean image loss over that stretch, for each pixel of the person
    pose_drift: float  # metres: the mean distance by which training moved the joints from the fit's
