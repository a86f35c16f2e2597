"""`splatar export` and `splatar view` do what they are asked, or say why not and leave an existing output alone."""

import sys
import webbrowser
from dataclasses import replace

import numpy as np
import pytest

from splatar import Avatar, SplatarError, export_avatar
from splatar.cli.main import main
from splatar.export.files import export_file

from .mannequin import SHAPE, kick, mannequin
from .outside import gltf_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Zoë's files")
    mannequin().save(folder / "avatar")
    for name in ("kick.npz", "other/kick.npz", "motion.npz"):
        kick(mannequin()).save(folder / name)
    for name in ("avatar", "kick.npz"):
        (folder / f"cut-{name}").write_bytes((folder / name).read_bytes()[:-200])
    (folder / "notes").write_text("Not an avatar.")
    return folder


@pytest.fixture
def splatar(folder, monkeypatch):
    def run(*arguments):
        monkeypatch.chdir(folder)
        monkeypatch.setattr(sys, "argv", ["splatar", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    return run


def test_motions_become_animations_named_without_their_paths(splatar, folder, tmp_path):
    motions = [f"--motion={source}" for source in (folder / "kick.npz", "other/kick.npz", "wave")]
    options = [f"--shape={SHAPE}=0.25", "--texture-size=128", "--name=Zoë"]
    assert splatar("export", "avatar", "--out", tmp_path / "new/me.GLB", *motions, *options) == 0
    gltf = gltf_of(tmp_path / "new/me.GLB")
    assert [animation["name"] for animation in gltf["animations"]] == ["kick", "kick 2", "wave"]
    assert (gltf["meshes"][0]["name"], gltf["meshes"][0]["weights"][-1]) == ("Zoë", 0.25)
    assert "other" not in str(gltf)


@pytest.mark.parametrize(
    ("out", "arguments", "words"),
    [
        ("me.html", "cut-avatar", "damaged"),
        ("me.glb", "notes", "not a splatar avatar"),
        ("me.ply", "kick.npz", "not a splatar avatar"),
        ("me.spz", "absent", "does not exist"),
        ("me.glb", "avatar --motion cut-kick.npz", "cut-kick.npz"),
        ("me.obj", "avatar", "must end in .ply, .spz, .glb or .html"),
        ("me.ply", "avatar --frame 3", "Name a motion"),
        ("me.glb", "avatar --face expressions", "--motion"),
        ("me.glb", "avatar --motion wave --up north", "animation.up"),
        ("me.ply", "avatar --motion wave --frame 500", "no frame 500"),
        ("me.spz", "avatar --motion wave --motion turntable", "one motion"),
        ("me.html", "avatar --splats", "Only a .glb"),
        ("me.html", "avatar --shape nose=1", "no blend shape 'nose'"),
        ("me.html", "avatar --shape nose", "NAME=WEIGHT"),
        ("me.glb", "avatar --shape nose=nan", "a number"),
        ("me.glb", "avatar --caricature 1", "caricature.enabled"),
    ],
)
def test_bad_input_gets_one_sentence_and_loses_nothing(splatar, tmp_path, capsys, out, arguments, words):
    (tmp_path / out).write_text("precious")
    assert splatar("export", *arguments.split(), "--out", tmp_path / out) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_caricature_options_set_its_sliders_the_whole_one_first(splatar, tmp_path, monkeypatch):
    shape, given = mannequin().blend_shapes[SHAPE], {}
    avatar = replace(mannequin(), blend_shapes=dict.fromkeys(("belly", "caricature_nose", "caricature"), shape))
    monkeypatch.setattr(Avatar, "load", lambda path: avatar)
    monkeypatch.setattr("splatar.export.page.document.encode_payload", lambda tree: given.update(tree) or b"")
    assert splatar("export", "avatar", "--out", tmp_path / "me.html", "--caricature=0.5", "--region=nose=1") == 0
    groups = {group["label"]: group["sliders"] for group in given["tabs"][-1]["groups"]}
    assert [(slider["label"], slider["value"]) for slider in groups["Caricature"]] == [("Whole face", 0.5), ("Nose", 1)]
    assert [slider["high"][0][0] - len(given["rest"]) for group in groups.values() for slider in group] == [2, 1, 0]


def test_a_strength_that_changes_is_spread_over_each_motion(splatar, tmp_path, monkeypatch, capsys):
    avatar, page = replace(mannequin(), blend_shapes={"caricature": mannequin().blend_shapes[SHAPE]}), {}
    monkeypatch.setattr(Avatar, "load", lambda path: avatar)
    monkeypatch.setattr("splatar.export.page.document.encode_payload", lambda tree: page.update(tree) or b"")
    command, glb = ("export", "avatar", "--caricature=0.25:0.75", "--texture-size=128"), tmp_path / "me.glb"
    assert splatar(*command, "--out", glb) == 1 and "needs a motion" in capsys.readouterr().err

    assert splatar(*command, "--out", glb, "--motion=kick.npz", "--frame=13") == 0
    gltf, data = gltf_of(glb), glb.read_bytes()
    accessor = gltf["accessors"][gltf["animations"][0]["samplers"][-1]["output"]]
    start = len(data) - gltf["buffers"][0]["byteLength"] + gltf["bufferViews"][accessor["bufferView"]]["byteOffset"]
    weights = np.frombuffer(data, "<f4", accessor["count"], start).reshape(-1, len(gltf["meshes"][0]["weights"]))
    assert gltf["meshes"][0]["weights"][-1] == 0.75
    np.testing.assert_allclose(weights[:, -1], [0.25, 0.25 + 0.5 / 3, 0.75], atol=1e-6)  # frames 10, 11 and 13

    assert splatar(*command, "--out", tmp_path / "me.html") == 0
    for rows in (motion["poses"].values for motion in page["motions"]):
        np.testing.assert_allclose(rows[:, -1], np.linspace(0.25, 0.75, len(rows)), atol=1e-6)


def test_the_own_motion_is_the_one_beside_the_avatar_and_takes_the_settings(splatar, monkeypatch):
    given = []
    monkeypatch.setattr(
        "splatar.export.files.encode_page", lambda _, __, motions, *___: given.extend(motions.values()) or b""
    )
    for options in "own", "kick.npz", "own --up=-y", "own --set=animation.up=-y":
        assert splatar("export", "avatar", "--out=own.html", "--motion", *options.split()) == 0
    own, named, flipped, by_setting = (motion.poses.rotations for motion in given)
    assert own.equal(named)
    assert flipped.equal(by_setting)
    assert not own.equal(flipped)


def test_the_workflow_exports_a_caricature_at_full_strength(tmp_path, monkeypatch):
    avatar = replace(mannequin(), blend_shapes={"caricature": mannequin().blend_shapes[SHAPE]})
    monkeypatch.setattr(Avatar, "load", lambda path: avatar)
    monkeypatch.setattr("splatar.export.files.encode_page", lambda _, shapes, *__: repr(shapes).encode())
    export_file(tmp_path / "avatar", tmp_path / "caricature.html")
    assert (tmp_path / "caricature.html").read_text() == "{'caricature': 1.0}"


def test_a_motion_for_another_body_model_is_refused(tmp_path):
    foreign = replace(kick(mannequin()), expression_names=("flame_0",))
    with pytest.raises(SplatarError, match="another body model"):
        export_avatar(mannequin(), tmp_path / "me.html", motions={"kick": foreign})


def test_view_opens_the_page_that_export_writes(splatar, folder, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setenv("SPLATAR_CACHE", str(tmp_path))
    assert splatar("view", "avatar") == 0
    (page,) = tmp_path.glob("pages/*")
    assert splatar("view", page) == 0
    assert opened == [page.as_uri()] * 2
    export_file(folder / "avatar", tmp_path / "again.html")
    assert page.read_bytes() == (tmp_path / "again.html").read_bytes()
