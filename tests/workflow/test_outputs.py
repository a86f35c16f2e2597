"""The animations and exports that the settings list are targets of the workflow."""

import json

import pytest

CONFIG = """
animation: {size: [64, 32], format: webm}
outputs:
  exports: [glb]
  animations:
    walk: {motion: my walk.bvh, format: mov}
    copy: {motion: friend.mp4, face: friend.mp4}
    twin: {subject: alice}
"""


def test_listed_outputs_are_made_from_their_drivers_and_remade_one_by_one(checkout):
    (checkout.root / "outputs.yaml").write_text(CONFIG)
    walk, _ = checkout.add_video("my walk.bvh"), checkout.add_video("friend.mp4")
    checkout.run("data", "--config", "outputs.yaml")
    folder = checkout.results / "alice"
    made = {path.name: json.loads(path.read_text()) for path in (folder / "animations").iterdir()}
    assert set(made) == {"walk.mov", "copy.webm", "twin.webm"}
    assert all("size=(64, 32)" in record["animation"] for record in made.values())
    assert str(walk) in made["walk.mov"]["animation"]
    assert made["twin.webm"]["driver"] == str(folder / "motion.npz")
    (driver,) = checkout.results.glob("friend.driver-*")
    assert made["copy.webm"]["driver"] == made["copy.webm"]["face_driver"] == str(driver / "work" / "fit")
    assert not (driver / "avatar.safetensors").exists()
    assert json.loads((folder / "exports" / "avatar.glb").read_text())["avatar"] == str(folder / "avatar.safetensors")

    times = {path: path.stat().st_mtime_ns for path in [*folder.glob("animations/*"), *folder.glob("exports/*")]}
    walk.write_text("another walk")
    checkout.run("data", "--config", "outputs.yaml")
    assert [path.name for path, time in times.items() if path.stat().st_mtime_ns != time] == ["walk.mov"]


@pytest.mark.slow
def test_a_caricature_is_exported_beside_the_avatar(checkout):
    arguments, folder = ("data", "--set", "caricature.enabled=true"), checkout.results / "alice"
    checkout.run(*arguments)
    (folder / "caricature" / "avatar.safetensors").touch()  # The quick stage writes only the folder's marker.
    checkout.run(*arguments, "--set", "outputs.exports=[spz]")
    assert {path.name: json.loads(path.read_text())["avatar"] for path in folder.glob("exports/*")} == {
        "avatar.spz": str(folder / "avatar.safetensors"),
        "caricature.spz": str(folder / "caricature" / "avatar.safetensors"),
    }


def test_a_missing_motion_is_named_before_any_work(checkout):
    result = checkout.run("data", "--set", "outputs.animations.walk.motion=waev", status=1)
    assert "waev, which does not exist" in result.stderr
