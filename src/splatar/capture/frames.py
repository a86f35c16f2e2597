"""The frames stage: a video becomes a capture."""

from pathlib import Path

from tqdm import tqdm

from splatar.capture.decode import decode_frames
from splatar.capture.probe import VideoInfo, damaged, probe_video
from splatar.capture.splits import held_out_frames, spread
from splatar.formats.atomic import atomic_folder
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.images import write_image
from splatar.settings.sections import FrameSettings, SplitSettings


class _MiscountError(Exception):
    """The decoder gave more or fewer frames than the probe counted."""


def _plan_capture(info: VideoInfo, frames: FrameSettings, split: SplitSettings) -> Capture:
    held_out = set(held_out_frames(info.frame_count, split))
    # `spread` keeps the last frame, so a video that ends early cannot go unnoticed.
    tracked = spread([frame for frame in range(info.frame_count) if frame not in held_out], frames.max_count)
    scale = min(1.0, frames.max_side / max(info.width, info.height))
    return Capture(
        fps=info.fps,
        frame_count=info.frame_count,
        width=max(1, round(info.width * scale)),
        height=max(1, round(info.height * scale)),
        source_size=(info.width, info.height) if scale < 1 else None,
        views=tuple(
            View(image=f"{frame:06d}.jpg", frame=frame, held_out=frame in held_out)
            for frame in sorted([*held_out, *tracked])
        ),
    )


def _write_capture(video: Path, info: VideoInfo, capture: Capture, out: Path) -> None:
    images = decode_frames(video, info, [view.frame for view in capture.views], capture.width, capture.height)
    with atomic_folder(out) as folder:
        for view in tqdm(capture.views, desc="frames", unit="frame"):
            if (image := next(images, None)) is None:
                raise _MiscountError
            write_image(folder / view.image, image)
        if next(images, None) is not None:
            raise _MiscountError
        capture.save(folder / CAPTURE_FILE)


def extract_frames(video: Path, out: Path, frames: FrameSettings, split: SplitSettings) -> None:
    """Write every held-out frame, at most `frames.max_count` evenly spaced others, and `capture.json`."""
    # Packets are not frames in field-coded video, or before the first keyframe of a cut stream.
    for count_by_decoding in (False, True):
        info = probe_video(video, count_by_decoding)
        try:
            return _write_capture(video, info, _plan_capture(info, frames, split), out)
        except _MiscountError:
            continue
    raise damaged(video)
