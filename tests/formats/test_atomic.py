"""A write leaves the old content or the whole new content, and nothing beside it."""

import os
from pathlib import Path

import pytest

from splatar.formats.atomic import atomic_file, atomic_files, atomic_folder, sweep, write_text


def contents(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_file_leaves_the_old_one(tmp_path, failure):
    write_text(tmp_path / "new folder" / "a.txt", "old")
    with pytest.raises(failure), atomic_file(tmp_path / "new folder" / "a.txt") as partial:
        partial.write_text("half")
        raise failure
    assert contents(tmp_path) == {"new folder/a.txt": "old"}


def test_a_file_changes_only_when_its_block_ends(tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with atomic_file(tmp_path / "a.txt") as partial:
        partial.write_text("new")
        assert partial.suffix == ".txt"
        assert (tmp_path / "a.txt").read_text() == "old"
    assert contents(tmp_path) == {"a.txt": "new"}


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_folder_leaves_the_old_one(tmp_path, failure):
    write_text(tmp_path / "out" / "a", "old")
    with pytest.raises(failure), atomic_folder(tmp_path / "out") as partial:
        (partial / "b").write_text("half")
        raise failure
    assert contents(tmp_path) == {"out/a": "old"}


def test_a_new_folder_keeps_nothing_of_the_old_one(tmp_path):
    write_text(tmp_path / "out" / "a", "old")
    with atomic_folder(tmp_path / "out") as partial:
        (partial / "b").write_text("new")
    assert contents(tmp_path) == {"out/b": "new"}


def test_a_folder_that_cannot_be_moved_into_place_leaves_the_old_one(tmp_path, monkeypatch):
    write_text(tmp_path / "out" / "a", "old")
    rename = Path.rename

    def refuse_the_new_folder(source, target):
        if source == partial:
            raise OSError
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", refuse_the_new_folder)
    with pytest.raises(OSError), atomic_folder(tmp_path / "out") as partial:
        (partial / "b").write_text("new")
    assert contents(tmp_path) == {"out/a": "old"}


def test_no_file_of_a_set_changes_until_all_are_written(tmp_path):
    paths = tmp_path / "a", tmp_path / "b"
    for path in paths:
        write_text(path, "old")
    with pytest.raises(OSError), atomic_files(*paths) as partials:
        write_text(partials[0], "new")  # and the second is never written
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_what_a_killed_writer_left_goes_and_what_a_live_one_holds_stays(tmp_path):
    dead, live = 2**22 + 1, os.getppid()  # above Linux's highest number
    left = [f".a [1].partial-{dead}.txt", f".a [1].partial-{live}.txt", f".b.partial-{dead}/c", f".b.previous-{dead}/c"]
    for name in left:
        write_text(tmp_path / name, name)
    write_text(tmp_path / "a [1].txt", "new")
    assert set(contents(tmp_path)) == {"a [1].txt", *left[1:]}
    sweep(tmp_path)
    assert contents(tmp_path) == {"a [1].txt": "new", left[1]: left[1], "b/c": left[3]}
