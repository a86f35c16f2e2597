"""Every input gets its own folder of results, or is refused."""

from pathlib import Path

import pytest

from splatar.cli.pipeline.plan import Plan
from splatar.cli.pipeline.subjects import find_subjects
from splatar.errors import SplatarError


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/take.MOV", "a/._take.MOV", "a/notes.txt", "b/take.mp4", "b/old/x.mp4", "empty/notes.txt"):
        video = Path("data", name)
        video.parent.mkdir(parents=True, exist_ok=True)
        video.write_text(name)
    return lambda *inputs: find_subjects(map(Path, inputs))


@pytest.mark.parametrize(
    ("inputs", "names"),
    [
        (["data/a/take.MOV"], ["take"]),
        (["data/a/"], ["a"]),
        (["data/b/old/.."], ["b"]),
        (["data"], ["a", "b"]),
        (["data", "data/b/../a"], ["a", "b"]),
    ],
)
def test_names(find, inputs, names):
    assert [subject.name for subject in find(*inputs)] == names


@pytest.mark.parametrize(
    ("inputs", "sentence"),
    [
        (["missing.mp4"], "There is no file or folder"),
        (["data/empty"], "There is no video, "),
        (["data/a/take.MOV", "data/b/take.mp4"], "would both be called 'take'"),
    ],
)
def test_refusals(find, inputs, sentence):
    with pytest.raises(SplatarError, match=sentence):
        find(*inputs)


def test_results_never_land_among_the_inputs(find):
    with pytest.raises(SplatarError, match="where its results would go"):
        Plan(find("data/a"), {}, Path("data")).check()


def test_an_avatar_gives_way_only_to_its_own_input(find):
    def recipe(video):
        return Plan(find(video), {}, Path("results")).recipe("take", "frames")

    Plan(find("data/a/take.MOV"), {}, Path("results")).start()
    first = recipe("data/a/take.MOV")
    assert recipe("data/b/take.mp4") != first  # With no avatar to lose, it starts afresh.
    Path("results/take/avatar.safetensors").touch()
    with pytest.raises(SplatarError, match="holds the avatar of"):
        recipe("data/b/take.mp4")
    Path("data/a/take.MOV").rename("take.mov")
    assert recipe("take.mov") == first
    Path("data/a/take.MOV").write_text("a better take")
    assert recipe("data/a/take.MOV") != first
