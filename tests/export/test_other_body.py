"""An avatar on files in SMPL-X's format exports too: with expression codes, a real jaw and pose correctives."""

import pytest
import torch
from scipy.spatial import KDTree

from splatar import export_avatar
from splatar.formats.ply import read_ply

from ..body.downloads import stand_in
from .browser import Visit, chromium
from .mannequin import dress, kick, psnr
from .outside import in_three, splat_transform, validator_messages

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def avatar():
    return dress(stand_in().body)


def test_its_page_follows_python_and_converts_the_face_sliders(avatar, tmp_path):
    motion = kick(avatar)
    export_avatar(avatar, tmp_path / "me.html", motions={"kick": motion})
    assert (tmp_path / "me.html").stat().st_size < 5e6
    with chromium() as browser:
        visit = Visit(browser, tmp_path / "me.html")
        assert visit.vertices().sub(avatar.posed_mesh(avatar.pose())).abs().max() < 1e-3
        visit.slide("Smile", 1), visit.slide("Blink", 0.5), visit.slide("Flame 2", -1)
        faces = {"mouthSmileLeft": 1, "mouthSmileRight": 1, "eyeBlinkLeft": 0.5, "eyeBlinkRight": 0.5}
        pose = avatar.pose(expression=faces)
        pose.expression[2] -= 3
        assert visit.vertices().sub(avatar.posed_mesh(pose)).abs().max() < 1e-3
        visit.page.get_by_role("button", name="Reset").click()
        visit.seek(3)
        image, _, camera = visit.picture()
    wanted, alpha = avatar.render(motion.poses[-1], camera)
    assert psnr(image, wanted, alpha > 0.01) > 30


def test_its_character_is_valid_and_moves_but_for_the_correctives(avatar, tmp_path):
    motion = kick(avatar)
    export_avatar(avatar, tmp_path / "me.glb", motions={"kick": motion}, frame=13, texture_size=256)
    assert validator_messages(tmp_path / "me.glb") == []
    found, body, pose = in_three(tmp_path / "me.glb"), avatar.body, motion.poses[-1]
    wanted = body.posed(body.template - body.pose_offsets(pose), body.joints, pose)
    assert torch.from_numpy(KDTree(wanted).query(found["standing"])[0]).quantile(0.9) < 1e-3
    assert (len(found["bones"]), found["targets"][0]) == (55, "flame_0")


def test_its_splats_lie_where_they_are_drawn(avatar, tmp_path):
    export_avatar(avatar, tmp_path / "me.spz")
    splats = read_ply(splat_transform(tmp_path / "me.spz", tmp_path / "theirs.ply"))
    assert (splats.means - avatar.all_splats(avatar.pose()).means).abs().max() < 1e-4
