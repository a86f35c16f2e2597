"""Chosen frames of a video, streamed as upright, square-pixel, progressive RGB."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from splatar.capture.probe import VideoInfo, damaged, open_video

_DEINTERLACE = "bwdif=mode=send_frame:deint=interlaced"
# For ordinary 8-bit video, ffmpeg's default conversion gives the very pixels that OpenCV and other readers see.
# With `accurate_rnd`, or combined with resizing, the result is about one level brighter than theirs.
_COMMON_CONVERSION = "scale=flags=bicubic,format=rgb24"
# HDR's reference white, 203 cd/m², becomes 1; Möbius keeps colours below its knee and rolls off the highlights.
_TONE_MAP = (
    "zscale=transfer=linear:npl=203,format=gbrpf32le,zscale=primaries=bt709,"
    "tonemap=mobius:param=0.6:desat=0:peak=4.9,zscale=transfer=bt709"
)


def _is_one_of(frames: list[int]) -> str:
    """An ffmpeg expression that finds the frame number `n` among rising `frames` by bisection."""
    if frames[-1] - frames[0] == len(frames) - 1:
        return f"between(n,{frames[0]},{frames[-1]})"
    half = len(frames) // 2
    return f"if(lt(n,{frames[half]}),{_is_one_of(frames[:half])},{_is_one_of(frames[half:])})"


def decode_frames(video: Path, info: VideoInfo, frames: list[int], width: int, height: int) -> Iterator[np.ndarray]:
    """Yield (height, width, 3) uint8 for each of the rising `frames`, then for any past `info.frame_count`."""
    filters = [
        *([_DEINTERLACE] if info.interlaced else []),
        f"select='{_is_one_of(frames)}+gte(n,{info.frame_count})'",
        *([_TONE_MAP] if info.hdr else []),
        *([_COMMON_CONVERSION] if info.pixel_format in ("yuv420p", "yuvj420p") and not info.hdr else []),
        f"scale={width}:{height}:flags=bicubic+accurate_rnd+full_chroma_int+full_chroma_inp,format=rgb24",
    ]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "filters"  # too long for a command line
        script.write_text(",".join(filters))
        command = (
            open_video(video, reinit_filter=0)  # rebuilding the filters would restart `n`
            .output("pipe:", format="rawvideo", fps_mode="passthrough", **{"/filter:v": str(script)})
            .global_args("-nostdin")
            .compile(imageio_ffmpeg.get_ffmpeg_exe())
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as decoder:
            assert decoder.stdout is not None
            size = height * width * 3
            while len(data := decoder.stdout.read(size)) == size:
                yield np.frombuffer(data, np.uint8).reshape(height, width, 3)
        if decoder.returncode:
            raise damaged(video)
