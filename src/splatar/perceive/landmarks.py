"""The landmarks stage: observations and a rough mask for every view."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_folder
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.images import read_image, write_image
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.supplied import KEYPOINTS, MASKS, supplied
from splatar.perceive.holistic import native_logs_silenced, track
from splatar.perceive.keypoints import as_observations, hull_mask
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


def _with_holistic(seen: Observations, holistic: Observations, capture: Capture, folder: Path) -> Observations:
    """Keep Holistic's rough masks and its guesses of the body where it followed the same person as `seen`."""
    body, agrees = LANDMARK_GROUPS["body"], np.zeros_like(seen.valid)
    for row in np.flatnonzero(seen.valid).tolist():
        path, shown = folder / capture.views[row].png_name, seen.confidence[row] > 0
        x, y = seen.points[row, body][shown[body]].astype(int).clip(0, (capture.width - 1, capture.height - 1)).T
        agrees[row] = np.median(read_image(path)[y, x]) > 127
        if not agrees[row]:
            write_image(path, hull_mask(seen.points[row, shown], capture.width, capture.height))
    guesses, agrees = seen.guesses.copy(), agrees & holistic.valid
    lenders = np.flatnonzero(agrees & [not view.held_out for view in capture.views])
    for row in range(len(agrees)) if len(lenders) else ():
        guesses[row, body] = holistic.guesses[row if agrees[row] else lenders[np.abs(lenders - row).argmin()], body]
    return replace(seen, guesses=guesses)


def detect_landmarks(frames: Path, out: Path, threads: int, keypoints: Path | None = None) -> None:
    """Write `observations.npz` and rough masks, `NNNNNN.png`. `keypoints`, or supplied ones, replace Holistic's."""
    capture, keypoints = Capture.load(frames / CAPTURE_FILE), keypoints or supplied(frames, KEYPOINTS)
    given = keypoints and as_observations(np.load(keypoints), capture.width, capture.height)
    with atomic_folder(out) as folder:
        if given and (masks := supplied(frames, MASKS)):
            observations = given
            shutil.copytree(masks, folder, dirs_exist_ok=True)
        else:
            observations = repair_views(_detect(frames, capture, folder, threads), capture)
            observations = _with_holistic(given, observations, capture, folder) if given else observations
        if observations.valid[[not view.held_out for view in capture.views]].sum() < _MIN_SIGHTINGS:
            raise SplatarError("No person was found in the video.")
        observations.save(folder / OBSERVATIONS_FILE)
