"""What a dataset supplies beside its images. It lies in `supplied/` in the capture's folder, at the capture's size."""

from pathlib import Path

SUPPLIED_FOLDER = "supplied"

MASKS = "masks"  # a folder with each view's `png_name`: grey, 255 on the person
SCORING_MASKS = "scoring_masks"  # likewise, for the held-out views: the dataset's own, which its published scores use
DEPTH = "depth"  # a folder with STEM.npz for each held-out view: `metres` (H, W), 0 off the person
PLATES = "plates"  # a folder with CAMERA.png for those of a rig's cameras that have a picture of the empty set
CAMERAS = "cameras.json"  # `Cameras`
KEYPOINTS = "keypoints.npy"  # (N, 133, 3) COCO-WholeBody x, y (pixel centres at +0.5) and score; 0 where missing
POSES = "poses.npz"  # `Parameters`, fitted
FIRST_POSES = "first_poses.npz"  # `Parameters`, from Hand4Whole
FIRST_FACES = "first_faces.npz"  # `Parameters`, from DECA


def supplied(frames: Path, name: str) -> Path | None:
    """The file or folder `name`, one of those above, if the capture in `frames` came with it."""
    path = frames / SUPPLIED_FOLDER / name
    return path if path.exists() else None
