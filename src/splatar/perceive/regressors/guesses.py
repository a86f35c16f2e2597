"""Handing frames and boxes to a regressor in its own environment, and taking back its parameters."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.landmarks import FACE_68, LANDMARK_GROUPS, LANDMARK_NAMES
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.parameters import Parameters
from splatar.perceive.regressors import deca_worker, hand4whole_worker
from splatar.perceive.regressors.checkouts import WEIGHTS

_SURE = 0.2  # the confidence from which a landmark bounds a box
_PERSON_MARGIN = 1.2  # from the landmarks' bounds to the person's
_WORKERS = {"deca": deca_worker, "hand4whole": hand4whole_worker}


@dataclass(frozen=True)
class Regressor:
    name: str
    python: Path
    checkout: Path
    device: str

    def run(self, images: list[Path], boxes: np.ndarray) -> dict[str, np.ndarray]:
        with tempfile.TemporaryDirectory() as scratch:
            job, result = Path(scratch) / "job.npz", Path(scratch) / "result.npz"
            np.savez(job, images=[str(image.absolute()) for image in images], boxes=boxes)
            # Isolated, so that no other environment leaks in, and without writing bytecode into the checkout.
            script = [self.python, "-I", "-B", _WORKERS[self.name].__file__]
            command = [*script, self.checkout, self.checkout / WEIGHTS[self.name], self.device, job, result]
            finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
            if finished.returncode:
                reason = (finished.stderr.strip() or f"exit status {finished.returncode}").splitlines()[-1]
                raise SplatarError(f"Running {self.checkout} failed: {reason}") from RuntimeError(finished.stderr)
            with np.load(result) as file:
                return dict(file)


def guess_faces(frames: Path, landmarks: Path, deca: Regressor) -> Parameters:
    """FLAME's jaw and expression in each view that shows a face, and its mean shape over the training views."""
    views, boxes = _boxes(frames, landmarks, LANDMARK_GROUPS["face"].start + np.array(FACE_68), len(FACE_68) // 2)
    if all(view.held_out for view in views):
        raise SplatarError("DECA needs a face, and no training frame shows one; set regressors.face to none.")
    found = deca.run([frames / view.image for view in views], boxes)
    found["shape"] = found["shape"][[not view.held_out for view in views]]
    return _parameters(found, views, "DECA's output", expression_space="flame")


def guess_poses(frames: Path, landmarks: Path, hand4whole: Regressor) -> Parameters:
    """SMPL-X's rotations in each view that shows the person."""
    views, boxes = _boxes(frames, landmarks, np.arange(len(LANDMARK_NAMES)), 4)
    margins = (_PERSON_MARGIN - 1) / 2 * (boxes[:, 2:] - boxes[:, :2])
    found = hand4whole.run([frames / view.image for view in views], boxes + np.hstack([-margins, margins]))
    return _parameters(found, views, "Hand4Whole's output", model="smplx-neutral")


def _boxes(frames: Path, landmarks: Path, columns: np.ndarray, fewest: int) -> tuple[list[View], np.ndarray]:
    """The views that show `fewest` of these landmarks, and their (N, 4) bounds there: left, top, right, bottom.

    Of a rig's views of one time, only the one that shows most is kept.
    """
    capture, seen = Capture.load(frames / CAPTURE_FILE), Observations.load(landmarks / OBSERVATIONS_FILE)
    sure = (seen.confidence[:, columns] > _SURE) & seen.valid[:, None]
    counts = sure.sum(1)
    best = {capture.views[view].frame: view for view in np.argsort(counts, kind="stable") if counts[view] >= fewest}
    views = np.array(sorted(best.values()), int)
    points = np.where(sure[..., None], seen.points[:, columns], np.nan)[views]
    boxes = np.hstack([np.nanmin(points, 1), np.nanmax(points, 1)])
    proper = (boxes[:, 2:] - boxes[:, :2] > 4).all(1)
    return [capture.views[view] for view in views[proper]], boxes[proper]


def _parameters(found: dict[str, np.ndarray], views: list[View], source: str, **others: str) -> Parameters:
    frames = np.array([view.frame for view in views])
    return Parameters.of(found, source, relaxed_hands=True, frames=frames, in_camera=True, **others)
