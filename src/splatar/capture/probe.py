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
_MAX_PIXELS = (MAX_SIDE + 64) ** 2  # decoders round a side up
_TRACKS = 3  # a thumbnail may come first
_CUT_SHORT = "partial file|ended prematurely|Packet corrupt|corrupt input packet"
_DISCARDED = 0x4  # AV_PKT_FLAG_DISCARD: a packet that an edit list trims away
_FIRST_FRAME = re.compile(
    r"^\[Parsed_showinfo.* fmt:(?P<format>\w+) .*sar:(?P<across>\d{1,10})/(?P<down>\d{1,10})"
    r" s:(?P<width>[1-9]\d{0,9})x(?P<height>[1-9]\d{0,9}) i:(?P<fields>\w)",
    re.MULTILINE,
)
_TAGS = re.compile(r"^\[Parsed_showinfo.* color_space:(\S+) color_primaries:(\S+) color_trc:(\S+)", re.MULTILINE)
_PACKET = re.compile(r"^0, *(-?\d{1,19}), *(-?\d{1,19}),(?:.*F=0x([\dA-Fa-f]+))?", re.MULTILINE)


@dataclass(frozen=True)
class Picture:
    """The first frame, once it is rotated. The tags have ffmpeg's names, and may be `unknown`."""

    width: int
    height: int
    aspect: float  # a pixel's width over its height
    pixel_format: str
    interlaced: bool
    matrix: str
    primaries: str
    transfer: str


@dataclass(frozen=True)
class VideoInfo:
    seconds: tuple[float, ...]  # when each frame is shown, from 0
    picture: Picture
    track: int
    decoded: bool  # whether the frames were counted by decoding them, and not by their packets
    origin: float | None  # the first frame's time in the file, if seeking there finds a frame exactly

    @property
    def frame_count(self) -> int:
        return len(self.seconds)

    @property
    def fps(self) -> float:
        """The mean rate."""
        return round((self.frame_count - 1) / self.seconds[-1], 9)

    @property
    def width(self) -> int:
        """As displayed, with square pixels."""
        return round(self.picture.width * max(self.picture.aspect, 1))

    @property
    def height(self) -> int:
        return round(self.picture.height / min(self.picture.aspect, 1))


def open_video(video: Path, track: int, **options: object) -> Any:
    """An ffmpeg-python stream of one of the file's video tracks, among which cover art does not count."""
    guards = {"protocol_whitelist": "file", "format_whitelist": _CONTAINERS, "max_pixels": _MAX_PIXELS}
    return ffmpeg.input(f"file:{video.absolute()}", **guards, **options)[f"V:{track}"]


def complaint(log: str, pattern: str) -> re.Match | None:
    """A warning or an error of one of ffmpeg's parts. Its other lines quote the file's name and title."""
    return re.search(rf"^(?:\[[^]\n]* @ \w+\] )+\[(?:warning|error)\] .*?(?:{pattern})", log, re.MULTILINE)


def damaged(video: Path) -> SplatarError:
    return SplatarError(f"{video} is damaged or cut short; copy or export it again.")


def _too_large(video: Path, width: object, height: object) -> SplatarError:
    return SplatarError(f"{video} is {width}×{height} pixels; the limit is {MAX_SIDE} a side.")


def _listing(video: Path, track: int, **options: object) -> tuple[str, str]:
    """ffmpeg's line for each packet it would write, and its log."""
    command = open_video(video, track, threads=1).output("pipe:", format="framecrc", loglevel="level+info", **options)
    try:
        listing, log = command.global_args("-nostdin", "-nostats").run(imageio_ffmpeg.get_ffmpeg_exe(), quiet=True)
    except ffmpeg.Error as error:
        log = error.stderr.decode(errors="replace")
        if size := complaint(log, r"Picture size (\d+)x(\d+) exceeds"):
            raise _too_large(video, *size.groups()) from error
        with video.open("rb") as file:
            unfinished = file.read(8)[4:] == b"ftyp" and complaint(log, "moov atom not found")
        if unfinished or ("Input #0" in log and "matches no streams" not in log):
            raise damaged(video) from error
        raise SplatarError(f"{video} is {'a still image, ' if track else ''}not a video.") from error
    return listing.decode(errors="replace"), log.decode(errors="replace")


def parse_picture(video: Path, log: str) -> Picture:
    """From the log of the filter `showinfo`."""
    if not (first := _FIRST_FRAME.search(log)) or not (tags := _TAGS.search(log)):
        raise damaged(video)
    across, down, width, height = (int(first[name]) for name in ("across", "down", "width", "height"))
    if max(width, height) > MAX_SIDE:
        raise _too_large(video, width, height)
    aspect = across / down if across and down else 1.0
    return Picture(width, height, aspect, first["format"], first["fields"] in "TB", *tags.groups())


def parse_times(video: Path, listing: str) -> tuple[float, tuple[float, ...]]:
    """When the first of the shown packets is shown, and each of them after it, in seconds."""
    ticks = sorted(
        max(int(decoded), int(shown))  # a missing time is the lowest int64
        for decoded, shown, flags in _PACKET.findall(listing)
        if not int(flags or "0", 16) & _DISCARDED
    )
    base = re.search(r"^#tb 0: ([1-9]\d{0,9}/[1-9]\d{0,9})$", listing, re.MULTILINE)
    if not base or not ticks or (ticks[1:] and ticks[0] == ticks[-1]):
        raise damaged(video)
    above, below = Fraction(base[1]).as_integer_ratio()
    return ticks[0] * above / below, tuple((tick - ticks[0]) * above / below for tick in ticks)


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
    for track in range(_TRACKS):
        picture = parse_picture(video, _listing(video, track, vframes=1, vf="showinfo=checksum=0")[1])
        listing, log = _listing(video, track, vframes=MAX_FRAMES + 1, **options)
        if complaint(log, _CUT_SHORT):
            raise damaged(video)
        origin, seconds = parse_times(video, listing)
        if len(seconds) > 1:
            break
    if len(seconds) < MIN_TRAINING_FRAMES:
        raise SplatarError(f"{video} has only {len(seconds)} frames; at least {MIN_TRAINING_FRAMES} are needed.")
    if len(seconds) > MAX_FRAMES:
        raise SplatarError(f"{video} has more than {MAX_FRAMES} frames; trim it to the part that shows the person.")
    # Other containers lack an index, or the time at which a frame is shown.
    seekable = not count_by_decoding and re.search(r"^\[info\] Input #0, (mov|matroska),", log, re.MULTILINE)
    return VideoInfo(seconds, picture, track, count_by_decoding, origin if seekable else None)
