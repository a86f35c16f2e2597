"""One real run of `splatar run`, detector included, on a small demo video."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from splatar.demo.video import demo_camera, film
from splatar.formats.video import write_video

from ..fit.truth import demo_person, true_height
from ..shared import made_once

SIZE, FRAME_COUNT = (360, 480), 50
HELD_OUT = (1, 20, 21, 46)
SETTINGS = {
    "split": {"test_frames": [[frame, frame] for frame in HELD_OUT]},
    "fit": {"steps": 4},
    "avatar": {"max_splats": 50_000},
    "train": {"steps": 300},
    "scene": {"steps": 160, "max_splats": 10_000},
    "eval": {"steps": 5},
    "turntable": {"size": 128, "frame_count": 6},
}


def splatar_run(video, settings, *arguments):
    """Run into `results` beside the settings file, and return what was printed."""
    command = [sys.executable, "-m", "splatar", "run", video, "--config", settings]
    done = subprocess.run(
        [*command, "--out", settings.with_name("results"), *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass(frozen=True)
class DemoRun:
    folder: Path

    @property
    def video(self):
        return self.folder / "Zoë's take.mkv"

    @property
    def frames(self):
        """(T, H, W, 3) uint8."""
        return np.load(self.folder / "frames.npy")

    @property
    def results(self):
        return self.folder / "results" / "Zoë's take"

    def write_inputs(self, frames):
        np.save(self.folder / "frames.npy", frames)
        # FFV1 is lossless and codes each frame alone, so a change to one frame changes no other.
        write_video(self.video, frames, demo_person().motion(FRAME_COUNT).fps)
        (self.folder / "settings.yaml").write_text(json.dumps(SETTINGS | {"subject": {"height": true_height()}}))

    def run(self, *arguments):
        return splatar_run(self.video, self.folder / "settings.yaml", *arguments)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    def make(folder):
        poses = demo_person().motion(FRAME_COUNT).poses
        frames = film(demo_person(), (poses[row] for row in range(FRAME_COUNT)), demo_camera(SIZE))
        DemoRun(folder).write_inputs(list(frames))
        assert DemoRun(folder).run().startswith("Done")

    return DemoRun(made_once(tmp_path_factory, "demo", make))
