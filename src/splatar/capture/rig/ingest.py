"""A rig's recordings become a capture, with its cameras, masks and backgrounds in `supplied/`."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from splatar.capture.decode import decode_frames
from splatar.capture.layouts import recognise, supplies
from splatar.capture.pictures import Size, read_mask, read_photo
from splatar.capture.recount import exactly, recounting
from splatar.capture.rig.lenses import Pinhole, check_shape
from splatar.capture.rig.model import Rig
from splatar.capture.rig.nersemble import read_nersemble
from splatar.capture.rig.plain import read_plain
from splatar.capture.rig.timeline import Reel, Timeline
from splatar.errors import SplatarError
from splatar.formats import supplied
from splatar.formats.atomic import atomic_folder
from splatar.formats.cameras import Cameras, ViewCamera
from splatar.formats.capture import CAPTURE_FILE, Capture, View, scaled_size
from splatar.formats.images import write_image
from splatar.settings.sections import FrameSettings, SplitSettings

_NO_SCENE = "A rig's fixed cameras each show the room from one place only."


def open_rig(folder: Path) -> Rig:
    return read_nersemble(folder) if recognise(folder) == "nersemble" else read_plain(folder)


def ingest_rig(folder: Path, out: Path, frames: FrameSettings, split: SplitSettings, threads: int) -> None:
    if "cameras" in frames.ignore:
        raise SplatarError(
            f"The videos in {folder} are of no use without their cameras; take those out of frames.ignore."
        )
    rig, masked = open_rig(folder), "masks" in supplies(folder, frames.ignore)
    recounting(
        lambda surely: _write_capture(
            rig, Timeline.of(rig, threads, surely), out, frames, split, threads, masked=masked
        )
    )


def _write_capture(
    rig: Rig, timeline: Timeline, out: Path, frames: FrameSettings, split: SplitSettings, threads: int, *, masked: bool
) -> None:
    size, numbers = _common_size(rig, timeline, masked=masked), {name: row for row, name in enumerate(rig.names())}
    views = []
    wanted: dict[str, dict[int, tuple[Reel, dict[int, View]]]] = defaultdict(dict)
    for stretch, frame, name, held_out in timeline.views(frames, split):
        reel = stretch.reels[name]
        # What was lossless stays so: scores are against these files.
        image = f"{frame:06d}-{numbers[name]:02d}{'.jpg' if reel.info else '.png'}"
        views.append(View(image=image, frame=frame, camera=name, held_out=held_out))
        wanted[name].setdefault(stretch.frames.start, (reel, {}))[1][stretch.source_frame(name, frame)] = views[-1]
    capture = Capture(
        layout=rig.layout,
        fps=timeline.fps,
        frame_count=timeline.frame_count,
        views=tuple(views),
        **scaled_size(*size, frames.max_side),
    )
    size = capture.width, capture.height
    with (
        atomic_folder(out) as folder,
        tqdm(total=len(views), desc="frames", unit="frame") as progress,
        ThreadPoolExecutor(threads) as pool,
    ):
        extras = folder / supplied.SUPPLIED_FOLDER
        for name in supplied.PLATES, *[supplied.MASKS] * masked:
            (extras / name).mkdir(parents=True)

        def write_camera(name: str) -> np.ndarray:
            camera = rig.cameras[name]
            pinhole = Pinhole.of(camera.lens, size, name)
            for reel, shots in wanted[name].values():
                for frame, picture in zip(shots, _pictures(reel, list(shots), size), strict=True):
                    write_image(folder / shots[frame].image, _developed(picture, pinhole, reel))
                    if masked:
                        mask = _scaled(read_mask(reel.clip.masks[frame]), reel.clip.masks[frame], size)
                        write_image(extras / supplied.MASKS / shots[frame].png_name, pinhole.straightened(mask))
                    progress.update()
            if camera.background:
                plate = _scaled(read_photo(camera.background), camera.background, size)
                write_image(extras / supplied.PLATES / f"{name}.png", _developed(plate, pinhole, reel))
            return pinhole.K

        K = dict(zip(wanted, pool.map(write_camera, wanted), strict=True))
        _cameras(rig, capture, K).save(extras / supplied.CAMERAS)
        capture.save(folder / CAPTURE_FILE)


def _common_size(rig: Rig, timeline: Timeline, *, masked: bool) -> Size:
    """That of the smallest pictures, once every clip is known to suit its camera and the others."""
    reels = [(name, reel) for stretch in timeline.stretches for name, reel in stretch.reels.items()]
    smallest = min((reel for _, reel in reels), key=lambda reel: reel.size)
    for name, reel in reels:
        lens, masks = rig.cameras[name].lens, reel.clip.masks
        check_shape(reel.clip.path, reel.size, (lens.width, lens.height), f"its camera in {rig.calibration.name}")
        check_shape(reel.clip.path, reel.size, smallest.size, smallest.clip.path.name)
        if masked and len(masks) != reel.count:
            raise SplatarError(f"{reel.clip.path} has {reel.count} frames, but there are {len(masks)} masks for it.")
    return smallest.size


def _pictures(reel: Reel, frames: list[int], size: Size) -> Iterator[np.ndarray]:
    """(H, W, 3) uint8 for each of the rising `frames`."""
    source = reel.clip.source
    if isinstance(source, list):
        return (_scaled(read_photo(source[frame]), source[frame], size) for frame in frames)
    assert reel.info is not None
    return exactly(len(frames), decode_frames(source, reel.info, frames, *size), source)


def _scaled(picture: np.ndarray, path: Path, size: Size) -> np.ndarray:
    check_shape(path, (picture.shape[1], picture.shape[0]), size, "the frames")
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _developed(picture: np.ndarray, pinhole: Pinhole, reel: Reel) -> np.ndarray:
    return pinhole.straightened(reel.clip.grade.applied(picture) if reel.clip.grade else picture)


def _cameras(rig: Rig, capture: Capture, K: dict[str, np.ndarray]) -> Cameras:
    views = (
        ViewCamera(
            frame=view.frame,
            camera=view.camera,
            K=K[view.camera].tolist(),
            viewmat=rig.cameras[view.camera].viewmat.tolist(),
        )
        for view in capture.views
    )
    return Cameras(
        width=capture.width,
        height=capture.height,
        static=True,
        source="supplied",
        metric=rig.metric,
        no_scene_reason=_NO_SCENE if len(K) > 1 else None,
        views=tuple(views),
    )
