"""The real commands, on the real stages."""

import inspect
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

from splatar.cli.pipeline.stages import STAGES
from splatar.formats.capture import Capture
from splatar.formats.video import write_video
from splatar.settings.root import section_types


@pytest.fixture
def splatar(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPLATAR_CACHE", str(tmp_path / "cache"))
    write_video(tmp_path / "wall.mp4", [np.full((192, 256, 3), 128, np.uint8)] * 30, fps=30)
    return lambda *words: subprocess.run([sys.executable, "-m", "splatar", *words], capture_output=True, text=True)


@pytest.mark.parametrize("stage", STAGES.values(), ids=STAGES)
def test_the_table_names_each_functions_arguments(stage):
    parameters = inspect.signature(getattr(import_module(stage.module), stage.function)).parameters
    paths = [*stage.inputs, *stage.optional_inputs, *stage.outputs]
    assert sorted(parameters) == sorted([*paths, *map(stage.argument, stage.sections), *stage.extras])


def test_every_section_reaches_a_stage():
    reached = {section for stage in STAGES.values() for section in stage.sections}
    assert reached == {*section_types(), "device"} - {"outputs"}  # which only says what the workflow is to make


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("splatar.cli.main", {"numpy", "pydantic", "snakemake"}), ("splatar.cli.launch", {"numpy", "torch"})],
)
def test_starting_imports_nothing_heavy(module, heavy):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not heavy & set(loaded.split())


def test_a_stage_runs_alone_and_replaces_only_its_own_output(splatar, tmp_path):
    for side in (256, 128):
        done = splatar("frames", "--video", "wall.mp4", "--out", "frames", "--set", f"frames.max_side={side}")
        assert done.returncode == 0, done.stderr
        assert Capture.load(tmp_path / "frames" / "capture.json").width == side
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.txt").touch()
    for out in (".", "mine", "mine/thesis.txt"):
        refused = splatar("frames", "--video", "wall.mp4", "--out", out)
        assert refused.returncode == 1
        assert refused.stderr.endswith("choose another output.\n")
    assert (tmp_path / "mine" / "thesis.txt").is_file()


def test_no_video_and_nobody_in_it_get_one_sentence_each_before_any_bake(splatar, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    done = splatar("run", "notes.mp4", "wall.mp4")
    assert done.returncode == 1
    notes, wall = [line for line in done.stderr.splitlines() if line and not line.startswith(("[", *STAGES))]
    assert notes.startswith("Error: notes: ") and "not a video" in notes
    assert wall.startswith("Error: wall: No person")
    assert not (tmp_path / "cache").exists()


def test_frames_to_score_are_checked_against_the_video_at_once(splatar, tmp_path):
    for settings, reason in [
        (["--set=eval.frames=[0]"], "does not hold it out"),
        (["--set=eval.frames=[30]", "--set=split.test_frames=[[20,40]]"], "ends at frame 29"),
    ]:
        done = splatar("run", "wall.mp4", *settings)
        assert done.returncode == 1
        assert reason in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "results").exists()


def test_an_opencv_that_needs_a_desktop_is_explained(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    command = [sys.executable, "-m", "splatar", "landmarks", "--frames", ".", "--out", tmp_path.parent / "unused"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "opencv-python-headless" in done.stderr and done.stderr.count("\n") == 1


def test_the_libraries_under_a_stage_keep_to_its_threads():
    script = (
        "from splatar.cli.pipeline.execute import load_function;"
        "load_function('splatar.render.threads', 'use_threads', 1);"
        "import cv2, numba, torch; print(cv2.getNumThreads(), numba.get_num_threads(), torch.get_num_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "1", "1"]
