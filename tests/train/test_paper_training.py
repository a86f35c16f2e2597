"""The paper's field in the shared trainer."""

from types import SimpleNamespace

import pytest
import torch

from splatar.avatar.model import Avatar
from splatar.cli.pipeline.cache import baked_body
from splatar.formats.motion import Motion
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, intrinsics, look_at
from splatar.settings.load import resolve
from splatar.settings.paper import FieldSettings, LossSettings
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train import loop, stage
from splatar.train.history import TrainingHistory
from splatar.train.lpips import LpipsLoss
from splatar.train.paper import learner
from splatar.train.paper.in_scene import InSceneLoss
from splatar.train.parts import Drawing, Switches, Turn
from splatar.train.targets import Target
from splatar.train.trainer import Trainer

from .studio import small_run

CPU = SimpleNamespace(device=torch.device("cpu"))
CAMERA = Camera(look_at(torch.tensor([0, 0, 3.0]), torch.zeros(3)), intrinsics(300, 120, 200), 120, 200)


def turn_for(body):
    target = Target(torch.zeros(200, 120, 4, dtype=torch.uint8), CAMERA)
    return Turn(0, target, 1, body.rig.at_rest(), torch.zeros(3), torch.tensor([0.2, 0.4, 0.6]), torch.ones(()))


def paper_learner(body, device=CPU.device, **switches):
    settings = {"field": FieldSettings(kind="paper", subdivisions=0), "train": TrainSettings()}
    survey = SimpleNamespace(device=device)
    return learner.PaperLearner(body, None, survey, 1, AvatarSettings(), Switches(**switches), model=body, **settings)


def test_the_preset_has_the_papers_values():
    settings = resolve({"preset": "paper"})
    assert (settings.field.kind, settings.field.subdivisions, settings.field.pose_conditioning) == ("paper", 2, True)
    assert (settings.loss.face, settings.loss.lpips, settings.loss.laplacian) == (0.8, 0.2, 1)
    for preset in "preview", "standard", "best":
        assert not resolve({"preset": preset}).loss.lpips, "these must finish offline"


def test_a_step_draws_both_renders_and_trains_every_value(body_model):
    paper, turn = paper_learner(body_model), turn_for(body_model)
    before = {name: values.clone() for name, values in paper.field.named_parameters() if values.numel()}
    covered = []
    for number in learner.WARM_UP_STEPS - 1, learner.WARM_UP_STEPS:
        paper.prepare(number)
        drawing = paper.draw(turn)
        (_, static), (_, conditioned) = drawing.renders
        covered.append(float(static.detach().sum()))
        (sum(image.square().sum() for image, _ in drawing.renders) + drawing.penalties[0][0]).backward()
        paper.update(turn)
    assert not static.equal(conditioned)
    assert covered[0] < covered[1] / 2, "the warm-up keeps splats at a millimetre"
    assert [name for name, values in before.items() if values.equal(paper.field.get_parameter(name))] == []


def test_the_static_render_is_what_the_avatar_shows_without_conditioning(body_model):
    paper, turn = paper_learner(body_model), turn_for(body_model)
    paper.prepare(learner.WARM_UP_STEPS)
    with torch.no_grad():
        (_, trained), (_, with_far_side) = paper.draw(turn).renders
        avatar = paper.avatar(torch.ones(len(body_model.template), dtype=torch.bool))
        shown = avatar.without_pose_conditioning().render(turn.pose, CAMERA)[1]
    assert (shown - trained).abs().sum() < (shown - with_far_side).abs().sum() / 3


def test_the_ablations_leave_out_the_pose_mlps_and_the_joint_offsets(body_model):
    paper = paper_learner(body_model, pose_conditioning=False, joint_offsets=False)
    drawing = paper.draw(turn_for(body_model))
    drawing.renders[0][0].sum().backward()
    assert len(drawing.renders) == 1 and paper.field.joint_offsets.grad is None
    assert paper.avatar(torch.ones(len(body_model.template), dtype=torch.bool)).networks is None


def mean_square():
    """Stands in for the network, to show what it is given."""
    return SimpleNamespace(unit_features=lambda picture: picture, distance=lambda a, b: (a - b).square().mean())


def test_lpips_compares_each_render_with_the_photo_over_one_colour(body_model):
    empty, grey = ((torch.full((200, 120, 3), value / 2), torch.full((200, 120), value)) for value in (0.0, 1.0))
    pulls = LpipsLoss(0.2, mean_square()).losses(turn_for(body_model), Drawing([empty, grey], None))
    assert [float(loss) for loss, _ in pulls] == pytest.approx([0, 0.2 * 200 * 120 * (0.09 + 0.01 + 0.01) / 3])


def test_in_the_scene_the_photo_pulls_in_an_outline_whatever_the_mask_says(body_model):
    green, photo = torch.tensor([0, 1.0, 0]).expand(200, 120, 3), torch.zeros(200, 120, 3, dtype=torch.uint8)
    photo[:, :60, 0] = photo[:, 60:, 1] = 255  # a red person on the left
    addon = InSceneLoss(
        SimpleNamespace(behind=lambda *_: green, photo=lambda *_: photo, usable=[0]), LpipsLoss(1, mean_square())
    )
    turn, alpha = turn_for(body_model), torch.full((200, 120), 0.5, requires_grad=True)
    addon.begin(body_model, SimpleNamespace(sightings=[turn], device=CPU.device), 1)
    pulls = addon.losses(turn, Drawing([(alpha[..., None] * torch.tensor([1.0, 0, 0]), alpha)], None))
    for value, gradient in pulls:
        (pull,) = torch.autograd.grad(value, alpha, gradient, retain_graph=True)
        assert (pull[:, :50] < 0).all() and (pull[:, 70:] > 0).all()
    assert len(pulls) == 2


def train(tmp_path_factory, out, steps, **loss):
    studio, fitted = small_run(tmp_path_factory)
    names = {"avatar": "avatar.safetensors", "motion": "motion.npz", "cameras": "cameras.json", "history": "curve.json"}
    stage.train_avatar(
        **studio.perception,
        **{f"out_{kind}": out / name for kind, name in names.items()},
        fit=fitted / "fit",
        body=baked_body(),
        checkpoint=out / "checkpoint.safetensors",
        avatar=AvatarSettings(),
        train=TrainSettings(steps=steps, alignments=0),
        field=FieldSettings(kind="paper", subdivisions=0),
        loss=LossSettings(face=0.8, **loss),
    )
    return TrainingHistory.load(out / "curve.json").losses


@pytest.mark.slow
def test_a_run_learns_keeps_fixed_poses_and_resumes_to_the_same_bytes(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "WARM_UP_STEPS", 0)
    losses = train(tmp_path_factory, tmp_path / "whole", 24)
    assert sum(losses[-6:]) < 0.9 * sum(losses[:6])
    fitted = small_run(tmp_path_factory)[1] / "fit"
    first, second = (Motion.load(folder / "motion.npz").poses[0] for folder in (fitted, tmp_path / "whole"))
    assert first.rotations.equal(second.rotations)

    step = Trainer.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "step", lambda trainer, number: step(trainer, number) if number < 3 else 1 / 0)
        train(tmp_path_factory, tmp_path / "killed", 24)
    assert (tmp_path / "killed" / "checkpoint.safetensors").exists()
    train(tmp_path_factory, tmp_path / "killed", 24)
    whole, resumed = ((tmp_path / name / "avatar.safetensors").read_bytes() for name in ("whole", "killed"))
    assert whole == resumed


@pytest.mark.slow
def test_real_lpips_changes_what_is_learnt(tmp_path_factory, tmp_path):
    for weight in 0, 0.2:
        train(tmp_path_factory, tmp_path / str(weight), 2, lpips=weight)
    plain, perceptual = (Avatar.load(tmp_path / name / "avatar.safetensors").rows for name in ("0", "0.2"))
    assert not plain.equal(perceptual)


def test_a_gpu_finds_the_same_penalty_and_gradients(gpu, body_model, monkeypatch):
    monkeypatch.setattr("splatar.avatar.paper.layers._FAST_BFLOAT16", False)
    monkeypatch.setattr(learner.PaperLearner, "_render", lambda _, assets, *rest: (assets.means * assets.colors, None))
    found = []
    for device in CPU.device, gpu.device:
        paper, turn = paper_learner(body_model, device), to_device(turn_for(body_model), device)
        drawing = paper.draw(turn)
        (drawing.renders[1][0].sum() + drawing.penalties[0][0]).backward()
        found.append(
            [drawing.penalties[0][0].detach().cpu(), paper.field.texels.grad.cpu(), paper.field.shape.grad.cpu()]
        )
        paper.update(turn)
        assert paper.avatar(torch.ones(1)).rows.device == device
    assert all((here - there).norm() < 0.01 * here.norm() for here, there in zip(*found, strict=True))
