"""The landmarks stage: one person's observations and rough mask for every view."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_file, atomic_folder
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.formats.dropped import DROPPED_FILE, DROPPED_PICTURE, Dropped
from splatar.formats.images import read_image, write_image
from splatar.formats.observations import OBSERVATIONS_FILE
from splatar.formats.supplied import KEYPOINTS, MASKS, supplied
from splatar.perceive.holistic import native_logs_silenced
from splatar.perceive.keypoints import as_observations, hull_mask
from splatar.perceive.people.crowd import Sighting, find_people
from splatar.perceive.people.exhibits import draw_sheet, examples
from splatar.perceive.people.given import pointed_out, with_given
from splatar.perceive.people.refusals import Refusal, check_amount, check_quality, unseen_parts
from splatar.perceive.people.screening import Screened, screen
from splatar.perceive.plate import BYSTANDERS_FOLDER
from splatar.settings.estimators import ScreeningSettings

_DEFAULTS = ScreeningSettings()
_RUN_VIEWS = 64  # runs are the unit of parallel work, so their bounds must not depend on the number of threads
_JUMP_SECONDS = 0.5  # after this long, the last frame's crop says little about where the person is
_BENCHMARKS = ("neuman", "xhumans", "exavatar")  # their published scores are of all their frames


def tracking_runs(capture: Capture) -> list[list[int]]:
    """Indices of views that one tracker follows. Held-out views never share a tracker with the others."""
    runs = []
    for views in capture.by_camera().values():
        for held_out in (False, True):
            if rows := [row for row in views if capture.views[row].held_out == held_out]:
                runs += [run.tolist() for run in np.array_split(rows, -(-len(rows) // _RUN_VIEWS))]
    return runs


def _detect(frames: Path, capture: Capture, masks: Path, threads: int) -> list[Sighting]:
    """Everybody, in order of view, with their rough masks in the folder `masks`."""
    with (
        native_logs_silenced() as terminal,
        tqdm(total=len(capture.views), desc="landmarks", unit="frame", file=terminal) as progress,
        ThreadPoolExecutor(threads) as pool,
    ):

        def follow(run: list[int]) -> list[Sighting]:
            jumps = np.diff([capture.seconds(row) for row in run], prepend=0) > _JUMP_SECONDS
            return find_people({row: frames / capture.views[row].image for row in run}, jumps, masks, progress.update)

        runs = list(pool.map(follow, sorted(tracking_runs(capture), key=len, reverse=True)))
    return sorted((one for run in runs for one in run), key=lambda one: one.row)


def _file_masks(sightings: list[Sighting], found: Screened, capture: Capture, folder: Path) -> None:
    """The subject's rough mask takes the view's name, and everybody else's go into one, in a folder of their own."""
    others: dict[int, list[Path]] = {}
    for one in sightings:
        if one is not found.subject.get(one.row):
            others.setdefault(one.row, []).append(one.mask)
    for row, view in enumerate(capture.views):
        if row in found.subject:
            found.subject[row].mask.rename(folder / view.png_name)
        else:
            points = found.observations.points[row, found.observations.confidence[row] > 0]
            write_image(folder / view.png_name, hull_mask(points, capture.width, capture.height))
        if row in others:
            (folder / BYSTANDERS_FOLDER).mkdir(exist_ok=True)
            union = np.maximum.reduce([read_image(path) for path in others[row]])
            write_image(folder / BYSTANDERS_FOLDER / view.png_name, union)


def _review(
    frames: Path, capture: Capture, sightings: list[Sighting], found: Screened, folder: Path, *, strict: bool
) -> None:
    """Refuse the video, or tell the user what is left out of it."""
    valid, dropped = found.observations.valid, Dropped.of(found.reasons, found.hidden_below, capture)
    shown = {one.row: one for one in reversed(sightings)} | found.subject
    check_amount(capture, valid, dropped.losses, shown, strict=strict)
    own = [one for row, one in sorted(found.subject.items()) if valid[row] and not capture.views[row].held_out]
    if strict and own:
        check_quality(capture, own)
        if parts := unseen_parts(own, found.observations):
            print(f"The video never shows the {' or the '.join(parts)}, which will be guessed.", file=sys.stderr)
    dropped.save(folder / DROPPED_FILE)
    if dropped.losses:
        write_image(folder / DROPPED_PICTURE, draw_sheet(frames, capture, examples(dropped.losses, shown)))
    for loss in dropped.losses:
        print(f"Left out {loss}.", file=sys.stderr)


def detect_landmarks(
    frames: Path, out: Path, threads: int, keypoints: Path | None = None, screening: ScreeningSettings = _DEFAULTS
) -> None:
    """Write `observations.npz`, `dropped.json` and rough masks, `NNNNNN.png`; or refuse, with a picture beside `out`.

    `keypoints`, or supplied ones, replace Holistic's.
    """
    capture, keypoints = Capture.load(frames / CAPTURE_FILE), keypoints or supplied(frames, KEYPOINTS)
    given = as_observations(np.load(keypoints), capture.width, capture.height) if keypoints else None
    masks, picture = supplied(frames, MASKS), out.resolve().with_name(f"{out.name}-refused.jpg")
    if capture.layout in _BENCHMARKS:
        screening = screening.model_copy(update={"strict": False})
    picture.unlink(missing_ok=True)
    with atomic_folder(out) as folder, TemporaryDirectory(dir=folder) as scratch:
        sightings = [] if given and masks else _detect(frames, capture, Path(scratch), threads)
        try:
            found = screen(pointed_out(sightings, capture, given, masks), capture, screening)
            found = with_given(found, given, capture) if given else found
            _review(frames, capture, sightings, found, folder, strict=screening.strict)
        except Refusal as refusal:
            with atomic_file(picture) as partial:
                write_image(partial, draw_sheet(frames, capture, refusal.exhibits))
            raise SplatarError(f"{refusal}. See {picture}") from None
        if given and masks:
            shutil.copytree(masks, folder, dirs_exist_ok=True)
        else:
            _file_masks(sightings, found, capture, folder)
        found.observations.save(folder / OBSERVATIONS_FILE)
    if found.reasons:
        print(f"See {out.resolve() / DROPPED_PICTURE}", file=sys.stderr)
