"""The frames stage: a video, a folder of images or a rig's recordings becomes a capture."""

from pathlib import Path

from tqdm import tqdm

from splatar.capture.datasets.dataset import in_order
from splatar.capture.decode import decode_frames
from splatar.capture.ingest import ingest
from splatar.capture.layouts import IMAGE_SUFFIXES, RIG_LAYOUTS, files_in, recognise, supplies, video_of
from splatar.capture.pictures import read_mask, shrink
from splatar.capture.probe import VideoInfo, probe_video
from splatar.capture.recount import exactly, recounting
from splatar.capture.splits import chosen_frames, held_out_frames, spread
from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_folder
from splatar.formats.capture import CAPTURE_FILE, Capture, View, scaled_size
from splatar.formats.images import write_image
from splatar.formats.supplied import MASKS, SUPPLIED_FOLDER
from splatar.settings.sections import FrameSettings, SplitSettings


def _plan_capture(video: Path, info: VideoInfo, frames: FrameSettings, split: SplitSettings) -> Capture:
    chosen = chosen_frames(video, info.seconds, frames)
    held_out = set(held_out_frames(info.frame_count, split, chosen))
    # `spread` keeps the last frame, so a video that ends early cannot go unnoticed.
    tracked = spread([frame for frame in chosen if frame not in held_out], frames.max_count)
    return Capture(
        fps=info.fps,
        frame_count=info.frame_count,
        **scaled_size(info.width, info.height, frames.max_side),
        views=tuple(
            View(image=f"{frame:06d}.jpg", frame=frame, seconds=info.seconds[frame], held_out=frame in held_out)
            for frame in sorted([*held_out, *tracked])
        ),
    )


def _write_masks(source: Path, capture: Capture, out: Path) -> None:
    """Masks go by their order, since tools count frames from 0 or from 1."""
    masks, size = in_order(files_in(source, IMAGE_SUFFIXES)), (capture.width, capture.height)
    if len(masks) != capture.frame_count:
        raise SplatarError(f"{source} holds {len(masks)} masks, but the video has {capture.frame_count} frames.")
    out.mkdir(parents=True)
    for view in capture.views:
        path = masks[view.frame]
        write_image(out / view.png_name, shrink(read_mask(path), path, capture.source_size or size, size))


def _write_capture(video: Path, masks: Path | None, info: VideoInfo, capture: Capture, out: Path, threads: int) -> None:
    frames = [view.frame for view in capture.views]
    images = decode_frames(video, info, frames, capture.width, capture.height, threads)
    with atomic_folder(out) as folder:
        pictures = exactly(len(frames), images, video)
        for view, image in zip(tqdm(capture.views, desc="frames", unit="frame"), pictures, strict=True):
            write_image(folder / view.image, image)
        if masks:
            _write_masks(masks, capture, folder / SUPPLIED_FOLDER / MASKS)
        capture.save(folder / CAPTURE_FILE)


def extract_frames(video: Path, out: Path, frames: FrameSettings, split: SplitSettings, threads: int = 1) -> None:
    """Write every held-out frame, at most `frames.max_count` evenly spaced others, and `capture.json`."""
    if (layout := recognise(video)) in RIG_LAYOUTS:
        from splatar.capture.rig.ingest import ingest_rig  # It loads pycolmap, which a video has no need of.

        return ingest_rig(video, out, frames, split, threads)
    if layout != "video":
        return ingest(video, out, frames, split, threads)
    masks = video / "masks" if "masks" in supplies(video, frames.ignore) else None
    video = video_of(video)

    def write(count_by_decoding: bool) -> None:
        info = probe_video(video, count_by_decoding)
        _write_capture(video, masks, info, _plan_capture(video, info, frames, split), out, threads)

    return recounting(write)
