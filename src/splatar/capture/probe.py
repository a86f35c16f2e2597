"""What a video file holds. imageio-ffmpeg ships no ffprobe, so the answers come from ffmpeg's own listings."""

import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import ffmpeg
import imageio_ffmpeg

from splatar.capture.splits import MIN_TRAINING_FRAMES
from splatar.errors import SplatarError

MAX_SIDE = 8192
MAX_FRAMES = 216_000  # an hour at 60 frames a second

# Containers that hold their own pictures. Playlists, concat scripts and image patterns name other files or URLs.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,nut,ivf,gif,yuv4mpegpipe,h264,hevc,m4v,mpegvideo"
_CUT_SHORT = re.compile(r"partial file|ended prematurely|Packet corrupt|corrupt input packet|moov atom not found")
_DISCARDED = 0x4  # AV_PKT_FLAG_DISCARD: a packet that an edit list trims away


@dataclass(frozen=True)
class VideoInfo:
    frame_count: int
    fps: float  # the mean rate
    width: int  # as displayed: rotated, with square pixels
    height: int
    pixel_format: str
    interlaced: bool
    hdr: bool


def open_video(video: Path, **options: object) -> Any:
    """An ffmpeg-python stream of the file's first video track, other than cover art."""
    source = ffmpeg.input(f"file:{video}", protocol_whitelist="file", format_whitelist=_CONTAINERS, **options)
    return source["V:0"]


def damaged(video: Path) -> SplatarError:
    return SplatarError(f"{video} is damaged or cut short; copy or export it again.")


def _listing(video: Path, **options: object) -> tuple[str, str]:
    """ffmpeg's line for each packet it would write, and its log."""
    command = open_video(video).output("pipe:", format="framecrc", **options).global_args("-nostdin", "-nostats")
    try:
        listing, log = command.run(imageio_ffmpeg.get_ffmpeg_exe(), capture_stdout=True, capture_stderr=True)
    except ffmpeg.Error as error:
        if b"Input #0" in error.stderr and b"matches no streams" not in error.stderr:
            raise damaged(video) from error
        with video.open("rb") as file:
            if file.read(8)[4:] == b"ftyp" and b"moov atom not found" in error.stderr:
                raise damaged(video) from error
        raise SplatarError(f"{video} is not a video.") from error
    return listing.decode(errors="replace"), log.decode(errors="replace")


def _timestamps(listing: str) -> list[int]:
    """Rising presentation times of the shown packets, in the listing's time base."""
    times = []
    for line in re.findall(r"^0,.*", listing, re.MULTILINE):
        flags = re.search(r"F=0x(\w+)", line)
        if not (flags and int(flags[1], 16) & _DISCARDED):
            _, decoded, shown, *_ = line.split(",")
            times.append(max(int(decoded), int(shown)))  # a missing time is the lowest int64
    return sorted(times)


def _check_frame_count(video: Path, count: int) -> None:
    if count == 0:
        raise damaged(video)
    if count == 1:
        raise SplatarError(f"{video} is a still image, not a video.")
    if count < MIN_TRAINING_FRAMES:
        raise SplatarError(f"{video} has only {count} frames; at least {MIN_TRAINING_FRAMES} are needed.")
    if count > MAX_FRAMES:
        raise SplatarError(f"{video} has more than {MAX_FRAMES} frames; trim it to the part that shows the person.")


def probe_video(video: Path, count_by_decoding: bool = False) -> VideoInfo:
    """Frames are counted by their packets, which is quick and nearly always right, unless `count_by_decoding`."""
    if not video.is_file():
        raise SplatarError(f"{video} is not a file." if video.exists() else f"{video} does not exist.")
    try:
        video.open("rb").close()
    except OSError as error:
        raise SplatarError(f"Cannot read {video}: {error.strerror}.") from error

    decoding = {"fps_mode": "passthrough", "enc_time_base": "demux", "vf": "scale=16:16"}
    options = decoding if count_by_decoding else {"vcodec": "copy"}
    listing, log = _listing(video, vframes=MAX_FRAMES + 1, loglevel="info", **options)
    if _CUT_SHORT.search(log):
        raise damaged(video)
    times = _timestamps(listing)
    _check_frame_count(video, len(times))
    coded = re.search(r"^#dimensions 0: (\d+)x(\d+)", listing, re.MULTILINE)
    time_base = re.search(r"^#tb 0: (\S+)", listing, re.MULTILINE)
    if not coded or not time_base or times[0] == times[-1]:
        raise damaged(video)
    if max(int(coded[1]), int(coded[2])) > MAX_SIDE:
        raise SplatarError(f"{video} is {coded[1]}×{coded[2]} pixels; the limit is {MAX_SIDE} a side.")

    log = _listing(video, vframes=1, vf="showinfo=checksum=0")[1]
    first = re.search(r"^\[Parsed_showinfo.* fmt:(\w+) .*sar:(\d+)/(\d+) s:(\d+)x(\d+)", log, re.MULTILINE)
    if not first:
        raise damaged(video)
    across, down, width, height = map(int, first.groups()[1:])
    aspect = across / down if across and down else 1.0
    return VideoInfo(
        frame_count=len(times),
        fps=float((len(times) - 1) / ((times[-1] - times[0]) * Fraction(time_base[1]))),
        width=round(width * max(aspect, 1)),
        height=round(height / min(aspect, 1)),
        pixel_format=first[1],
        interlaced=bool(re.search(r"^\[Parsed_showinfo.* i:[TB] ", log, re.MULTILINE)),
        hdr=bool(re.search(r"^\[Parsed_showinfo.* color_trc:(smpte2084|arib-std-b67)", log, re.MULTILINE)),
    )
