"""One real run of `splatar run`, detector included, on a small demo video."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from splatar.demo.video import demo_camera, film
from splatar.formats.video import write_video

from ..fit.truth import demo_person, true_height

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
    frames: list  # of (H, W, 3) uint8

    @property
    def results(self):
        return self.folder / "results" / "Zoë's take"

    def write_inputs(self):
        # FFV1 is lossless and codes each frame alone, so a change to one frame changes no other.
        write_video(self.folder / "Zoë's take.mkv", self.frames, demo_person().motion(FRAME_COUNT).fps)
        (self.folder / "settings.yaml").write_text(json.dumps(SETTINGS | {"subject": {"height": true_height()}}))

    def run(self, *arguments):
        return splatar_run(self.folder / "Zoë's take.mkv", self.folder / "settings.yaml", *arguments)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    poses = demo_person().motion(FRAME_COUNT).poses
    frames = film(demo_person(), (poses[row] for row in range(FRAME_COUNT)), demo_camera(SIZE))
    demo = DemoRun(tmp_path_factory.mktemp("demo"), list(frames))
    demo.write_inputs()
    assert demo.run().startswith("Done")
    return demo
