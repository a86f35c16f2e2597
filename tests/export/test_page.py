"""In Chromium, offline and from disk, the page draws what Python draws, and its controls do what they say."""

from dataclasses import replace

import pytest
import torch

from splatar import export_avatar
from splatar.formats.skeleton import FINGER_JOINTS, JOINT
from splatar.motion.playback import poses_at
from splatar.motion.poses import named_pose

from .browser import Visit, chromium
from .mannequin import SHAPE, kick, mannequin, psnr

TITLE = "</title><script>document.body.remove()</script> Zoë {{ 7 * 7 }}"
MOTION = "</script><b>kick</b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    out = tmp_path_factory.mktemp("secret folder") / "Zoë #1.html"
    export_avatar(mannequin(), out, motions={MOTION: kick(mannequin())}, name=TITLE)
    return out


@pytest.fixture(scope="module")
def opened(browser, file):
    return Visit(browser, file, has_touch=True)


@pytest.fixture
def visit(opened):
    yield opened
    opened.run("for (const button of ['#tabs button', '#reset']) document.querySelector(button).click()")
    opened.seek(0)
    assert opened.errors == []


def likeness(visit, avatar, pose, shapes=None):
    image, alpha, camera = visit.picture()
    wanted, cover = avatar.render(pose, camera, shapes)
    assert (cover > 0.5).float().mean() > 0.03
    return min(psnr(image, wanted, cover > 0.01), psnr(alpha, cover, (alpha > 0.01) | (cover > 0.01)))


def test_it_draws_what_python_draws_at_rest_and_in_a_new_pose(visit):
    avatar = mannequin()
    assert likeness(visit, avatar, avatar.pose()) > 38
    visit.seek(3)
    assert likeness(visit, avatar, kick(avatar).poses[-1]) > 38


def test_sliders_move_the_face_the_gaze_and_the_blend_shapes(visit):
    avatar = mannequin()
    visit.open_tab("Face")
    for label, value in {"Smile": 0.8, "Open mouth": 1, "Left and right": -1, "Eye blink left": 1, SHAPE: 0.6}.items():
        visit.slide(label, value)
    turns = {"jaw": (0.35, 0, 0), "left_eye": (0, -0.5, 0), "right_eye": (0, -0.5, 0)}
    pose = avatar.pose(turns, {"mouthSmileLeft": 0.8, "mouthSmileRight": 0.8, "eyeBlinkLeft": 1})
    assert likeness(visit, avatar, pose, {SHAPE: 0.6}) > 38
    assert likeness(visit, avatar, avatar.pose(), {SHAPE: 0.6}) < 35
    assert visit.vertices().sub(avatar.posed_mesh(pose, {SHAPE: 0.6})).abs().max() < 1e-3


def test_hand_sliders_take_over_one_hand_from_the_motion(visit):
    avatar = mannequin()
    visit.seek(3)
    visit.slide("Spread or fist", -1, "Left hand")
    pose, fingers = kick(avatar).poses[-1], FINGER_JOINTS["left"]
    pose.rotations[fingers] = named_pose(avatar, hands="spread fingers").rotations[fingers]
    assert visit.vertices().sub(avatar.posed_mesh(pose)).abs().max() < 2e-3


def test_playback_keeps_the_motions_speed_and_turns_the_short_way(visit):
    avatar = mannequin()
    visit.run(
        "document.getElementById('play').click(); viewer.player.advance(0.15); document.getElementById('play').click()"
    )
    pose = poses_at(kick(avatar), torch.tensor([0.15]))[0]
    assert visit.vertices().sub(avatar.posed_mesh(pose)).abs().max() < 5e-3
    visit.page.get_by_role("button", name="Play").click()
    visit.page.locator("#time", has_text="0:00.3").wait_for()
    visit.page.get_by_role("button", name="Pause").dispatch_event("click")


def test_mouse_and_touch_turn_and_zoom(visit):
    def place():
        offset = visit.camera().position - torch.tensor([0, 0.85, 0])
        return float(offset[0].atan2(offset[2])), float(offset.norm())

    places, mouse = [place()], visit.page.mouse
    mouse.move(150, 150), mouse.down(), mouse.move(120, 150), mouse.up()
    places.append(place())
    mouse.wheel(0, -200)
    places.append(place())
    visit.touch([(150, 150)], [(120, 150)])
    places.append(place())
    visit.touch([(120, 150), (180, 150)], [(90, 150), (210, 150)])
    places.append(place())
    turns, distances = torch.tensor(places).T
    assert (turns.diff() > 0.3).tolist() == [True, False, True, False]
    assert (distances.log().diff() < -0.2).tolist() == [False, True, False, True]


def test_names_stay_text_and_nothing_is_fetched(visit, file):
    page = visit.page
    assert page.title() == page.locator("h1").text_content() == TITLE
    assert page.locator("#motion option").all_text_contents() == [
        MOTION,
        "turntable",
        "wave",
        "expressions",
        "rest pose",
    ]
    assert page.locator(".slider span").last.text_content() == SHAPE
    assert page.locator("img, b").count() == 0
    assert [url for url in visit.requests if not url.startswith("data:")] == [file.as_uri()]
    assert b"secret" not in file.read_bytes()


def test_a_cut_off_page_says_so(browser, file, tmp_path):
    (tmp_path / "half.html").write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    Visit(browser, tmp_path / "half.html").page.get_by_text("damaged or incomplete").wait_for()


@pytest.mark.slow
def test_it_comes_back_after_losing_the_gpu(visit):
    visit.run("""
        const loss = viewer.renderer.gl.getExtension('WEBGL_lose_context');
        const next = (type) => new Promise((done) => viewer.canvas.addEventListener(type, () => setTimeout(done)));
        loss.loseContext(); await next('webglcontextlost');
        loss.restoreContext(); await next('webglcontextrestored');
    """)
    assert likeness(visit, mannequin(), mannequin().pose()) > 38


@pytest.mark.slow
def test_pose_correctives_move_the_mesh_and_a_frame_opens_paused_on_a_phone(browser, tmp_path):
    body = mannequin().body
    near = body.weights[:, 1 : len(JOINT)].T.repeat_interleave(9, 0)
    directions = 0.02 * torch.randn(len(near), 1, 3, generator=torch.Generator().manual_seed(0))
    avatar = replace(mannequin(), body=replace(body, pose_basis=near[..., None] * directions))
    export_avatar(avatar, tmp_path / "me.html", motions={"kick": kick(avatar)}, frame=13, shapes={SHAPE: -0.5})
    visit = Visit(browser, tmp_path / "me.html", (360, 640), is_mobile=True, reduced_motion="no-preference")
    pose = kick(avatar).poses[-1]
    assert (avatar.posed_mesh(pose) - mannequin().posed_mesh(pose)).abs().max() > 0.02
    assert visit.vertices().sub(avatar.posed_mesh(pose, {SHAPE: -0.5})).abs().max() < 2e-3
    assert likeness(visit, avatar, pose, {SHAPE: -0.5}) > 35
    assert visit.page.evaluate("document.documentElement.scrollWidth") == 360
