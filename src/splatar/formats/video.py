"""Writing videos, and folders of numbered pictures."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import ffmpeg
import imageio_ffmpeg
import numpy as np

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_file, atomic_folder
from splatar.formats.images import write_image

_BT709 = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "bt709"}
_TO_YUV = "pad=ceil(iw/2)*2:ceil(ih/2)*2:color=black@0,scale=out_color_matrix=bt709:out_range=tv,format="
_H264 = {"vcodec": "libx264", "preset": "veryfast", "crf": 16, "vf": _TO_YUV + "yuv420p", "movflags": "+faststart"}
_VP9 = {"vcodec": "libvpx-vp9", "crf": 20, "b:v": 0, "deadline": "realtime", "cpu-used": 8, "row-mt": 1}
# By suffix and number of channels.
_CODECS: dict[tuple[str, int], dict] = {
    (".mp4", 3): _H264 | _BT709,
    (".mov", 3): _H264 | _BT709,
    (".mov", 4): {"vcodec": "prores_aw", "profile:v": 4, "vf": _TO_YUV + "yuva444p10le"} | _BT709,
    (".webm", 3): _VP9 | _BT709 | {"vf": _TO_YUV + "yuv420p"},
    (".webm", 4): _VP9 | _BT709 | {"vf": _TO_YUV + "yuva420p"},
    (".mkv", 3): {"vcodec": "ffv1", "pix_fmt": "bgr0"},
    (".mkv", 4): {"vcodec": "ffv1", "pix_fmt": "bgra"},
}
_PICTURE = re.compile(r"\d{6}\.png|\.DS_Store|Thumbs\.db")
_WAITING = 3  # frames that are drawn ahead of the writer


def check_output(path: Path, *, transparent: bool = False) -> None:
    """Refuse what `write_frames` cannot write, or would destroy."""
    suffix = path.suffix.lower()
    if _is_video(path):
        if path.is_dir():
            raise SplatarError(f"{path} is a folder; choose another output.")
        if transparent and (suffix, 4) not in _CODECS:
            raise SplatarError(f"A {suffix} file cannot be transparent; write a .mov, .webm or .mkv file, or a folder.")
    elif path.is_dir():
        if path.resolve() == Path.cwd() or not all(_PICTURE.fullmatch(entry.name) for entry in path.iterdir()):
            raise SplatarError(f"{path} is in use for other files, and the frames would replace it; name a new folder.")
    elif path.exists() or re.fullmatch(r"\.[a-z][a-z\d]{1,3}", suffix):
        raise SplatarError(f"Cannot write {path}: name a .mp4, .mov, .webm or .mkv file, or a folder for PNG files.")


def write_frames(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """A video, or for any other name a folder of NNNNNN.png."""
    check_output(path)
    if _is_video(path):
        return write_video(path, frames, fps)
    with atomic_folder(path.resolve()) as folder:
        _write_behind(frames, lambda index, frame: write_image(folder / f"{index:06}.png", frame), threads=_WAITING)


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Stream (H, W, 3 or 4) uint8 frames into H.264, VP9 (.webm), ProRes (.mov with alpha) or lossless FFV1 (.mkv)."""
    remaining = iter(frames)
    first = next(remaining)
    height, width, channels = first.shape
    check_output(path, transparent=channels == 4)
    if not _is_video(path):
        raise SplatarError(f"Cannot write {path}: name a .mp4, .mov, .webm or .mkv file.")
    raw = {"format": "rawvideo", "pix_fmt": "rgb24" if channels == 3 else "rgba", "s": f"{width}x{height}"}
    with atomic_file(path) as partial:
        encoder = (
            ffmpeg.input("pipe:", framerate=fps, **raw)
            .output(f"file:{partial}", loglevel="error", **_CODECS[path.suffix.lower(), channels])
            .run_async(imageio_ffmpeg.get_ffmpeg_exe(), pipe_stdin=True, pipe_stderr=True, overwrite_output=True)
        )
        try:
            _write_behind(chain([first], remaining), lambda _, frame: encoder.stdin.write(np.ascontiguousarray(frame)))
        except BrokenPipeError:
            pass  # The encoder's own message, below, says why.
        finally:
            complaint = encoder.communicate()[1].decode(errors="replace").strip()
        if encoder.returncode:
            cause = re.sub(r"^(\[.*?\] )+", "", complaint.partition("\n")[0])  # Later lines only follow from it.
            raise SplatarError(f"Cannot write {path}: {cause.rstrip('.') or 'ffmpeg stopped'}.")


def _is_video(path: Path) -> bool:
    return (path.suffix.lower(), 3) in _CODECS


def _write_behind(frames: Iterable[np.ndarray], write: Callable[[int, np.ndarray], object], threads: int = 1) -> None:
    """Write in other threads while the next frames are drawn, with only a few of them in memory."""
    pending: deque[Future] = deque()
    with ThreadPoolExecutor(threads) as writers:
        for index, frame in enumerate(frames):
            pending.append(writers.submit(write, index, frame))
            if len(pending) > _WAITING:
                pending.popleft().result()
        for written in pending:
            written.result()
