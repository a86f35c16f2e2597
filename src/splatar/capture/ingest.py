"""A folder of images or a dataset's subject becomes a capture, with what it supplies in `supplied/`."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from splatar.capture.datasets import open_dataset
from splatar.capture.datasets.dataset import Dataset, Shot
from splatar.capture.layouts import supplies
from splatar.capture.pictures import is_plain, open_upright, read_photo, shrink
from splatar.capture.splits import spread
from splatar.formats import supplied
from splatar.formats.atomic import atomic_folder
from splatar.formats.capture import CAPTURE_FILE, Capture, View, scaled_size
from splatar.formats.images import write_image
from splatar.settings.sections import FrameSettings, SplitSettings


def _view(shot: Shot, folder: Path) -> View:
    # What was lossless stays so: scores are against these files.
    suffix = ".jpg" if shot.image.suffix.lower() in (".jpg", ".jpeg") else ".png"
    source = shot.image.relative_to(folder).as_posix().encode(errors="replace").decode()
    return View(image=f"{shot.frame:06d}{suffix}", frame=shot.frame, held_out=shot.held_out, source=source)


def _write_view(dataset: Dataset, shot: Shot, view: View, capture: Capture, out: Path, *, masked: bool) -> None:
    size = (capture.width, capture.height)
    source = capture.source_size or size

    def path_in(name: str) -> Path:
        (folder := out / supplied.SUPPLIED_FOLDER / name).mkdir(exist_ok=True)
        return folder / view.png_name

    photo = shrink(read_photo(shot.image), shot.image, source, size)
    if source == size and is_plain(shot.image):
        shutil.copyfile(shot.image, out / view.image)
    else:
        write_image(out / view.image, photo)
    if masked:
        write_image(path_in(supplied.MASKS), shrink(*dataset.mask(shot), source, size))
    if shot.held_out and (mask := dataset.scoring_mask(shot)):
        write_image(path_in(supplied.SCORING_MASKS), shrink(*mask, source, size))
    if shot.held_out and (depth := dataset.depth(shot)):
        metres = shrink(*depth, source, size, cv2.INTER_NEAREST_EXACT)
        np.savez_compressed(path_in(supplied.DEPTH).with_suffix(".npz"), metres=metres)


def ingest(folder: Path, out: Path, frames: FrameSettings, split: SplitSettings, threads: int) -> None:
    dataset, parts = open_dataset(folder), supplies(folder, frames.ignore)
    shots = dataset.split(frames, split)
    tracked = set(spread([shot.frame for shot in shots if not shot.held_out], frames.max_count))
    shots = [shot for shot in shots if shot.held_out or shot.frame in tracked]
    capture = Capture(
        layout=dataset.layout,
        fps=frames.fps,
        frame_count=shots[-1].frame + 1,
        views=tuple(_view(shot, folder) for shot in shots),
        **scaled_size(*open_upright(shots[0].image).size, frames.max_side),
    )
    # NeuMan's segmentations stand in where it has no better masks.
    masked = "masks" in parts or (dataset.layout == "neuman" and "masks" not in frames.ignore)
    with atomic_folder(out) as partial, ThreadPoolExecutor(threads) as pool:
        (extras := partial / supplied.SUPPLIED_FOLDER).mkdir()
        if "cameras" in parts:
            dataset.cameras(shots, capture).save(extras / supplied.CAMERAS)
        dataset.write_estimates(parts, shots, capture, extras)
        written = pool.map(
            lambda shot, view: _write_view(dataset, shot, view, capture, partial, masked=masked), shots, capture.views
        )
        list(tqdm(written, total=len(shots), desc="frames", unit="frame"))
        capture.save(partial / CAPTURE_FILE)
