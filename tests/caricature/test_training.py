"""Warped frames, alternating training, and the two stages."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from splatar.avatar.model import Avatar
from splatar.avatar.paper.field import PaperField
from splatar.avatar.paper.mesh import PaperMesh
from splatar.avatar.player import straight_rgba
from splatar.caricature.lessons import Lesson
from splatar.caricature.shapes import exaggerate
from splatar.caricature.stage import make_caricature
from splatar.caricature.summary import CaricatureScores, CaricatureSummary
from splatar.caricature.training import hair, train_caricature
from splatar.caricature.warp import Warper
from splatar.errors import SplatarError
from splatar.evaluate.caricature.scoring import score_caricature
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.shapes import CARICATURE
from splatar.render.triangles import interpolate, rasterize_triangles
from splatar.settings.caricature import CaricatureEvalSettings, CaricatureSettings
from splatar.train.targets import Target

from ..body.downloads import stand_in
from ..train.studio import Studio, small_run

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def warper(tmp_path_factory):
    avatar = Avatar.load(small_run(tmp_path_factory)[1] / "avatar.safetensors")
    template = avatar.body.template
    return Warper.of(replace(avatar, blend_shapes=exaggerate(avatar.body, template, template, CaricatureSettings())[0]))


def portrait(avatar, side=160):
    pose = avatar.pose({"head": (0, 0.5, 0)})
    return pose, avatar.camera(pose, side, side, avatar.body.regions["head"] | avatar.body.regions["neck"])


def kept(target):
    return torch.ones(target.pixels.shape[:2], dtype=torch.bool).flatten().index_fill(0, target.occluded, False)


def test_a_warped_frame_is_the_picture_of_the_exaggerated_surface(warper):
    """The oracle draws one painted mesh at both strengths."""
    avatar = warper.avatar
    (pose, camera), faces = portrait(avatar, 256), avatar.body.faces
    paint = torch.nn.functional.pad(0.5 + 0.5 * (80 * avatar.body.template).sin(), (0, 1), value=1)

    def picture(strength):
        mesh = warper.mesh(pose, strength)
        fragments = rasterize_triangles(mesh, faces, camera.viewmat, camera.K, 256, 256)
        return (255 * interpolate(paint, faces, fragments)).round().byte()

    frame = Target(picture(0), camera)
    for strength, tolerance in (0, 0.01), (1, 1.5):
        warped = warper.warped(frame, pose, strength)
        where = kept(warped).view(256, 256)
        assert where.sum() > 0.4 * (frame.pixels[..., 3] > 0).sum()
        errors = (warped.pixels.float() - picture(strength))[where].abs().amax(1)
        assert errors.mean() <= tolerance and errors.quantile(0.99) <= 10 * tolerance
    assert (frame.pixels.float() - picture(1))[where].abs().amax(1).mean() > 15


def test_the_warp_follows_the_surface_that_the_correctives_have_moved(warper):
    avatar, pose = warper.avatar, portrait(warper.avatar)[0]
    everywhere = replace(avatar.correctives.key_poses, relevance=0 * avatar.correctives.key_poses.relevance)
    slid = replace(avatar.correctives, key_poses=everywhere, values=torch.full_like(avatar.correctives.values, 1e-3))
    bare = replace(avatar, correctives=slid, rows=torch.zeros_like(avatar.rows))
    centres = bare.all_splats(pose, {CARICATURE: 1}).means
    assert (avatar.binding.blend(Warper.of(bare).mesh(pose, 1)) - centres).abs().max() < 1e-5
    assert (avatar.binding.blend(bare.posed_mesh(pose, {CARICATURE: 1})) - centres).abs().max() > 1e-3


def striped_lesson(warper):
    avatar = warper.avatar
    pose, camera = portrait(avatar)
    rgba = straight_rgba(*avatar.render(pose, camera)).numpy()
    bands = 1 + 0.2 * np.sin(np.arange(len(rgba)) / 3)  # that the avatar lacks
    rgba[..., :3] = (rgba[..., :3] * bands[:, None, None]).clip(0, 255)
    real = Target.of(rgba[..., :3], rgba[..., 3].copy(), camera)
    return Lesson(pose, real, warper.warped(real, pose))


def warped_error(avatar, lesson):
    image = avatar.render(lesson.pose, lesson.warped.camera, {CARICATURE: 1})[0]
    return (image - lesson.warped.pixels[..., :3] / 255).flatten(0, 1)[kept(lesson.warped)].abs().mean()


@pytest.mark.parametrize(("freeze_hair", "retouch"), [(True, True), (False, True), (True, False)])
def test_warped_steps_teach_the_face_and_leave_body_and_frozen_hair(warper, freeze_hair, retouch):
    avatar, lesson = warper.avatar, striped_lesson(warper)
    settings = CaricatureSettings(steps=8, warped_share=1, freeze_hair=freeze_hair, retouch=retouch)
    trained = train_caricature(warper, [lesson], settings, CPU)
    changed = (trained.rows_at({CARICATURE: 1}) != avatar.rows).any(1)
    assert warped_error(trained, lesson) < warped_error(avatar, lesson)
    assert torch.equal(trained.rows, avatar.rows) == retouch
    assert not changed[~warper.head[avatar.binding.corners[:, 0]]].any()
    assert changed[hair(avatar)].any() != freeze_hair


@pytest.mark.slow
def test_what_a_warped_frame_leaves_out_stays_as_it_was_deformed(warper):
    lesson = striped_lesson(warper)
    trained = train_caricature(warper, [lesson], CaricatureSettings(steps=300, warped_share=1), CPU)
    before, after = (
        one.render(lesson.pose, lesson.real.camera, {CARICATURE: 1})[0] for one in (warper.avatar, trained)
    )
    changes = (after - before).abs().amax(2).flatten()
    assert changes[~kept(lesson.warped)].quantile(0.99) < 0.05 < changes[kept(lesson.warped)].quantile(0.9)


@pytest.mark.slow
def test_the_papers_field_on_smplx_grows_with_the_skin_and_learns():
    body = stand_in().body
    avatar = PaperField(body, PaperMesh.of(body, body, 0), 0, True, CPU).requires_grad_(False)
    avatar = avatar.avatar(torch.ones(len(body.template), dtype=torch.bool))
    shapes = exaggerate(avatar.body, body.template, body.template, CaricatureSettings())[0]
    warper = Warper.of(avatar := replace(avatar, blend_shapes=shapes | {"double": avatar.body.template}))
    plain, doubled = (avatar.all_splats(avatar.pose(), {"double": weight}).axes[:, 0, 0] for weight in (0, 1))
    assert (doubled / plain).median() == pytest.approx(2, rel=0.01)

    lesson = striped_lesson(warper)
    trained = train_caricature(warper, [lesson], CaricatureSettings(steps=8, warped_share=1), CPU)
    assert warped_error(trained, lesson) < warped_error(avatar, lesson)


@pytest.fixture
def run(tmp_path_factory, tmp_path, body_path):
    studio, out = small_run(tmp_path_factory)
    studio, out = Studio(shutil.copytree(studio.folder, tmp_path / "studio")), shutil.copytree(out, tmp_path / "out")
    shared = studio.perception | {"avatar": out / "avatar.safetensors", "cameras": out / "cameras.json"}

    def make():
        files = {"fit": out / "fit", "motion": out / "motion.npz", "history": out / "training.json"}
        make_caricature(
            **shared, **files, body=body_path, out=out / "caricature", caricature=CaricatureSettings(steps=6)
        )

    def score():
        folders = {"evaluation": out / "eval", "caricature": out / "caricature"}
        score_caricature(**shared, **folders, out=out / "caricature.json", caricature_eval=CaricatureEvalSettings())
        return CaricatureScores.load(out / "caricature.json")

    return studio, out, make, score


def test_the_stages_make_and_score_a_caricature_that_is_still_the_person_at_zero(run):
    studio, out, make, score = run
    make()
    studio.evaluate(out, fitting="none", mask_steps=0)
    scores = score()
    assert scores.frames and scores.trained["real"] > scores.baseline["real"] - 0.3
    assert not {16, 31} & set(CaricatureSummary.load(out / "caricature" / "summary.json").frames)
    assert CARICATURE in Avatar.load(out / "caricature" / "avatar.safetensors").blend_shapes


def test_without_a_face_there_is_a_sentence_and_the_avatar_stays(run):
    studio, out, make, score = run
    seen, before = Observations.load(studio.folder / OBSERVATIONS_FILE), (out / "avatar.safetensors").read_bytes()
    seen.confidence[:, LANDMARK_GROUPS["face"]] = 0
    seen.save(studio.folder / OBSERVATIONS_FILE)
    make()
    with pytest.raises(SplatarError, match="face is never seen"):
        score()
    assert (out / "avatar.safetensors").read_bytes() == before
    assert not (out / "caricature" / "avatar.safetensors").exists()
