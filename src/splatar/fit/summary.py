"""`fit.json`: how well the body fits."""

from splatar.formats.documents import Document

SUMMARY_FILE = "fit.json"
MOTION_FILE = "motion.npz"
CAMERAS_FILE = "cameras.json"


class ViewFit(Document):
    frame: int
    landmark_error: float | None  # the median over the landmarks seen, in metres at the person's distance
    outline_error: float | None  # likewise, over the mask's outline


class FitSummary(Document):
    focal_length: float  # pixels of the stored frames
    height: float  # metres, without hair and shoes
    resting_joints: tuple[str, ...]  # never shown, and so kept at rest
    views: tuple[ViewFit, ...]
    poses_supplied: bool = False  # by the dataset, so that nothing should move them
    skirt_hem: float | None = None  # metres above the soles, if a skirt, a dress or a long coat was found
