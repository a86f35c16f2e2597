"""The takes of a rig on one time line, and which of its times and cameras become views."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from splatar.capture.pictures import Size, open_upright
from splatar.capture.probe import MAX_FRAMES, VideoInfo, probe_video
from splatar.capture.rig.model import Clip, Rig, Take
from splatar.capture.splits import MIN_TRAINING_FRAMES, split_frames, spread
from splatar.errors import SplatarError
from splatar.settings.sections import FrameSettings, SplitSettings

_SECONDS_BETWEEN_TAKES = 2  # so that nothing is smoothed from one into the next
_CAMERAS_A_TIME = 4  # where views are short, more times are worth more than further cameras
_TEST_TIMES = 48  # of a dataset's own test take


@dataclass(frozen=True)
class Reel:
    """A clip, and what it holds."""

    clip: Clip
    count: int
    size: Size
    fps: float
    info: VideoInfo | None  # if it is a video

    @staticmethod
    def of(clip: Clip, fps: float, count_by_decoding: bool) -> "Reel":
        if isinstance(clip.source, list):
            return Reel(clip, len(clip.source), open_upright(clip.path).size, fps, None)
        info = probe_video(clip.source, count_by_decoding)
        return Reel(clip, info.frame_count, (info.width, info.height), info.fps, info)

    @property
    def skipped(self) -> int:
        return self.clip.first_frame or 0


@dataclass(frozen=True)
class Stretch:
    """A take's place on the time line."""

    frames: range
    reels: dict[str, Reel]
    held_out: bool

    def source_frame(self, camera: str, frame: int) -> int:
        return frame - self.frames.start + self.reels[camera].skipped


@dataclass(frozen=True)
class Timeline:
    stretches: list[Stretch]
    fps: float

    @staticmethod
    def of(rig: Rig, threads: int = 1, count_by_decoding: bool = False) -> "Timeline":
        stretches: list[Stretch] = []
        with ThreadPoolExecutor(threads) as pool:
            for take in rig.takes:
                found = pool.map(lambda clip: Reel.of(clip, rig.fps or 0, count_by_decoding), take.clips.values())
                reels = dict(zip(take.clips, found, strict=True))
                fps = next(iter((stretches[0].reels if stretches else reels).values())).fps
                start = stretches[-1].frames.stop + round(_SECONDS_BETWEEN_TAKES * fps) if stretches else 0
                stretches.append(Stretch(range(start, start + _shared_length(take, reels)), reels, take.held_out))
                if stretches[-1].frames.stop > MAX_FRAMES:
                    raise SplatarError(f"The recordings of {rig.calibration} have more than {MAX_FRAMES} frames.")
        return Timeline(stretches, fps)

    @property
    def frame_count(self) -> int:
        return self.stretches[-1].frames.stop

    def split(self, frames: FrameSettings, split: SplitSettings) -> tuple[list[int], list[int]]:
        """The frames to train on, and those to hold out."""
        numbers = [frame for stretch in self.stretches for frame in stretch.frames]
        tested = [frame for stretch in self.stretches if stretch.held_out for frame in stretch.frames]
        video = next(iter(self.stretches[0].reels.values())).clip.path
        training, held_out = split_frames(video.parent, numbers, self.fps, tested, frames, split)
        return training, spread(held_out, _TEST_TIMES) if tested and split.test_frames is None else held_out

    def views(self, frames: FrameSettings, split: SplitSettings) -> list[tuple[Stretch, int, str, bool]]:
        """Each view's take, frame and camera, and whether it is held out. At most `frames.max_count` are not."""
        training, held_out = self.split(frames, split)
        most = max(len(stretch.reels) for stretch in self.stretches)
        wanted = max(
            min(_CAMERAS_A_TIME, frames.max_count // MIN_TRAINING_FRAMES), frames.max_count // len(training), 2
        )
        each = min(most, wanted)
        # With takes enough, the cameras change from take to take, so that most videos need not be decoded.
        by_take = sum(not stretch.held_out for stretch in self.stretches) * each >= most
        starts, views = [stretch.frames.start for stretch in self.stretches], []
        for times, is_held_out in (spread(training, frames.max_count // each), False), (held_out, True):
            for turn, frame in enumerate(times):
                stretch = self.stretches[take := int(np.searchsorted(starts, frame, "right")) - 1]
                names = _taking_turns(list(stretch.reels), each, take if by_take else turn)
                views += [(stretch, frame, name, is_held_out) for name in names]
        return sorted(views, key=lambda view: view[1])


def _taking_turns(names: list[str], count: int, turn: int) -> list[str]:
    """`count` of the names, evenly spaced, and one further on with each turn."""
    return [names[row] for row in sorted({(turn + step * len(names) // count) % len(names) for step in range(count)})]


def _shared_length(take: Take, reels: dict[str, Reel]) -> int:
    """The number of frames that all of a take's cameras filmed together."""
    shortest, *_, longest = sorted([*reels.values()] * 2, key=lambda reel: reel.count - reel.skipped)
    slowest, *_, fastest = sorted([*reels.values()] * 2, key=lambda reel: reel.fps)
    length = shortest.count - shortest.skipped
    if length < MIN_TRAINING_FRAMES and shortest.skipped:
        raise SplatarError(f"{shortest.clip.path} has {shortest.count} frames, too few to start at {shortest.skipped}.")
    if (fastest.fps / slowest.fps - 1) * length > 0.5:
        raise SplatarError(
            f"{fastest.clip.path} has {fastest.fps:.5g} frames a second and {slowest.clip.path.name} has "
            f"{slowest.fps:.5g}, so they fall out of step; the cameras must film at one rate."
        )
    if longest.count != shortest.count and all(clip.first_frame is None for clip in take.clips.values()):
        raise SplatarError(
            f"{longest.clip.path} has {longest.count} frames and {shortest.clip.path.name} has {shortest.count}, "
            "so they may be out of step; trim them alike, or give each camera's first_frame in calibration.json."
        )
    return length
