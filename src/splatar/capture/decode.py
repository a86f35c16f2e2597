"""Chosen frames of a video, streamed as upright, square-pixel, progressive RGB."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from splatar.capture.colours import to_rgb
from splatar.capture.probe import VideoInfo, complaint, damaged, open_video
from splatar.errors import SplatarError

_DEINTERLACE = "bwdif=mode=send_frame:deint=interlaced"
_CONCEALED = "corrupt decoded frame|Invalid NAL unit size|LZW decode failed"  # The decoder goes on, with smears.


def _is_one_of(frames: list[int]) -> str:
    """An ffmpeg expression that finds the frame number `n` among rising `frames` by bisection."""
    if frames[-1] - frames[0] == len(frames) - 1:
        return f"between(n,{frames[0]},{frames[-1]})"
    half = len(frames) // 2
    return f"if(lt(n,{frames[half]}),{_is_one_of(frames[:half])},{_is_one_of(frames[half:])})"


def _selection(info: VideoInfo, frames: list[int]) -> tuple[dict[str, str], list[str]]:
    """The options and filters that decode no more of the video than `frames` need."""

    def before(frame: int) -> float:
        return (info.seconds[frame - 1] + info.seconds[frame]) / 2

    first, stop, options, filters = 0, frames[-1] + 1, {}, []
    if info.origin is not None and frames[0] > 1:
        first = frames[0] - 1  # which the deinterlacer looks back at
        options = {"ss": f"{info.origin + before(first):.6f}"}
    filters += [_DEINTERLACE] if info.picture.interlaced else []
    # Ending at a time, and not at a number, shows whether the packets before it were that many frames.
    if stop < info.frame_count and info.decoded:
        filters.append(f"trim=end_frame={stop}")
    elif stop < info.frame_count:
        filters.append(f"trim=end={before(stop) - before(first):.6f}" if first else f"trim=duration={before(stop):.6f}")
    return options, [*filters, f"select='{_is_one_of([frame - first for frame in frames])}+gte(n,{stop - first})'"]


def decode_frames(
    video: Path, info: VideoInfo, frames: list[int], width: int, height: int, threads: int = 1
) -> Iterator[np.ndarray]:
    """Yield (height, width, 3) uint8 for each of the rising `frames`. More or fewer mean that `info` miscounted."""
    options, filters = _selection(info, frames)
    with tempfile.TemporaryDirectory() as folder:
        script, log = Path(folder, "filters"), Path(folder, "log")  # The filters are too long for a command line.
        script.write_text(",".join([*filters, *to_rgb(info.picture, width, height, Path(folder))]))
        command = (
            open_video(video, info.track, threads=threads, reinit_filter=0, **options)  # Rebuilding would restart `n`.
            .output("pipe:", format="rawvideo", fps_mode="passthrough", threads=1, **{"/filter:v": str(script)})
            .global_args("-nostdin", "-loglevel", "level+warning", "-filter_threads", str(threads))
            .compile(imageio_ffmpeg.get_ffmpeg_exe())
        )
        with (
            log.open("wb") as written,
            log.open(errors="replace") as said,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=written, cwd=folder) as decoder,
        ):
            assert decoder.stdout is not None
            size, count = height * width * 3, 0
            while len(data := decoder.stdout.read(size)) == size and not complaint(said.read(), _CONCEALED):
                count += 1
                yield np.frombuffer(data, np.uint8).reshape(height, width, 3)
        if complaint(log.read_text(errors="replace"), _CONCEALED):
            near = info.seconds[frames[min(count, len(frames) - 1)]]
            raise SplatarError(
                f"{video} is damaged or cut short somewhere after {near:.1f} s; "
                "copy it again, or leave that part out with frames.start or frames.end."
            )
        if decoder.returncode:
            raise damaged(video)
