"""Writing videos."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import ffmpeg
import imageio_ffmpeg
import numpy as np

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_file

_H264 = {
    "vcodec": "libx264",
    "preset": "veryfast",
    "crf": 16,
    "vf": "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709:out_range=tv,format=yuv420p",
    "colorspace": "bt709",
    "color_primaries": "bt709",
    "color_trc": "bt709",
    "movflags": "+faststart",
}
_LOSSLESS = {"vcodec": "ffv1", "pix_fmt": "bgr0"}


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Stream (H, W, 3) uint8 RGB frames into H.264, or into lossless FFV1 if `path` ends in `.mkv`."""
    remaining = iter(frames)
    first = next(remaining)
    height, width = first.shape[:2]
    with atomic_file(path) as partial:
        encoder = (
            ffmpeg.input("pipe:", format="rawvideo", pix_fmt="rgb24", s=f"{width}x{height}", framerate=fps)
            .output(f"file:{partial}", loglevel="error", **(_LOSSLESS if path.suffix == ".mkv" else _H264))
            .run_async(imageio_ffmpeg.get_ffmpeg_exe(), pipe_stdin=True, pipe_stderr=True, overwrite_output=True)
        )
        try:
            for frame in chain([first], remaining):
                encoder.stdin.write(frame.tobytes())
        except BrokenPipeError:
            pass  # The encoder's own message, below, says why.
        finally:
            complaint = encoder.communicate()[1].decode(errors="replace").strip()
        if encoder.returncode:
            raise SplatarError(f"Cannot write {path}: {complaint.splitlines()[-1] if complaint else 'ffmpeg stopped'}.")
