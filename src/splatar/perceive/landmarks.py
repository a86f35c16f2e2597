"""The landmarks stage: observations and a rough mask for every view."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_folder
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.images import read_image, write_image
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.perceive.holistic import native_logs_silenced, track
from splatar.perceive.repair import repair

_RUN_VIEWS = 64  # runs are the unit of parallel work, so their bounds must not depend on the number of threads
_JUMP_SECONDS = 0.5  # after this long, the last frame's crop says little about where the person is
_MIN_SIGHTINGS = 3  # fewer are the detector's fancies


def tracking_runs(capture: Capture) -> list[list[int]]:
    """Indices of views that one tracker follows. Held-out views never share a tracker with the others."""
    runs = []
    for held_out in (False, True):
        rows = [row for row, view in enumerate(capture.views) if view.held_out == held_out]
        if rows:
            runs += [run.tolist() for run in np.array_split(rows, -(-len(rows) // _RUN_VIEWS))]
    return runs


def _detect(frames: Path, capture: Capture, folder: Path, threads: int) -> Observations:
    """Write the rough masks into `folder`; return the detector's landmarks."""
    found: dict[int, tuple[np.ndarray, ...]] = {}
    with (
        native_logs_silenced() as terminal,
        tqdm(total=len(capture.views), desc="landmarks", unit="frame", file=terminal) as progress,
        ThreadPoolExecutor(threads) as pool,
    ):

        def follow(run: list[int]) -> None:
            images = (read_image(frames / capture.views[row].image) for row in run)
            jumps = np.diff([capture.views[row].frame for row in run], prepend=0) > _JUMP_SECONDS * capture.fps
            for row, detection in zip(run, track(images, jumps), strict=True):
                write_image(folder / capture.views[row].png_name, detection.mask)
                found[row] = (detection.points, detection.confidence, detection.guesses)
                progress.update()

        list(pool.map(follow, sorted(tracking_runs(capture), key=len, reverse=True)))
    points, confidence, guesses = map(np.stack, zip(*(found[row] for row in sorted(found)), strict=True))
    return Observations(points, confidence, guesses, valid=confidence.max(axis=1) > 0)


def repair_views(raw: Observations, capture: Capture) -> Observations:
    """Repair the training views among themselves, and the held-out views among all."""
    seconds = np.array([view.frame for view in capture.views]) / capture.fps
    training = np.array([not view.held_out for view in capture.views])
    together = repair(raw, seconds, capture.width, capture.height)
    alone = repair(raw.select(training), seconds[training], capture.width, capture.height)
    merged = {name: array.copy() for name, array in vars(together).items()}
    for name, array in vars(alone).items():
        merged[name][training] = array
    return Observations(**merged)


def detect_landmarks(frames: Path, out: Path, threads: int) -> None:
    """Write `observations.npz` and the detector's rough masks, `NNNNNN.png`."""
    capture = Capture.load(frames / CAPTURE_FILE)
    with atomic_folder(out) as folder:
        observations = repair_views(_detect(frames, capture, folder, threads), capture)
        if observations.valid[[not view.held_out for view in capture.views]].sum() < _MIN_SIGHTINGS:
            raise SplatarError("No person was found in the video.")
        observations.save(folder / OBSERVATIONS_FILE)
