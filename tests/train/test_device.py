"""Training and playing on a GPU: the CPU's results, no waiting, and kernels that compile."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from splatar.avatar.player import play
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import CameraPath
from splatar.motion.builtin import turning
from splatar.train.image_loss import image_loss
from splatar.train.kernels import kernels_for
from splatar.train.splat_adam import SplatAdam

from ..gpu import pretended_gpu
from ..gpu.kernels import ARCHITECTURES, compile_launches, usage
from .miniature import CAMERA, miniature_trainer


def test_recorded_steps_and_an_alignment_learn_what_the_cpu_learns(gpu, body_model):
    def train(device):
        trainer = miniature_trainer(body_model, device, steps=3, alignments=2)  # before the first step, and the last
        first = trainer.step(0)
        with gpu.no_sync():
            second = trainer.step(1)
        return to_device(([first, second, trainer.step(2)], dict(trainer.state_dict())), "cpu")

    (losses, state), (expected_losses, expected) = train(gpu.device), train("cpu")
    assert_close(losses, expected_losses, rtol=0.01, atol=0)
    for name, values in expected.items():
        assert (state[name] - values).norm() <= 0.05 * values.norm() + 1e-6, name


@pytest.mark.parametrize("background", [(0.2, 0.5, 1.0), None])
def test_played_frames_are_the_renders_of_their_poses_cameras_and_shapes(device, body_model, background):
    avatar = miniature_trainer(body_model, "cpu", steps=1).avatar()
    avatar = replace(avatar, blend_shapes={"wide": avatar.body.template * torch.tensor([1, 0, 0])})
    poses, weights = turning(avatar.pose(), 3), torch.tensor([0, 0.3, 0.6])
    lenses = torch.stack([CAMERA.K * torch.tensor([zoom, zoom, 1]) for zoom in (1, 0.8, 1.3)])
    path = CameraPath(CAMERA.viewmat.expand(3, 4, 4), lenses, CAMERA.width, CAMERA.height)
    count = 3 if background else 1
    frames = list(
        play(avatar.to(device), poses[:count], path.select(slice(count)), {"wide": weights[:count]}, background)
    )
    for row, frame in enumerate(frames):
        image, alpha = avatar.render(poses[row], path[row], {"wide": float(weights[row])})
        assert alpha.max() > 0.9
        if background:
            np.testing.assert_allclose(frame, 255 * (image + (1 - alpha[..., None]) * torch.tensor(background)), atol=1)
        else:
            np.testing.assert_allclose(frame[..., :3] * (frame[..., 3:] / 255), 255 * image, atol=1.5)


def test_the_kernels_compile_and_keep_to_their_registers(body_model):
    field = miniature_trainer(body_model, "cpu", steps=1).learner.field
    avatar = field.avatar(torch.ones(len(field.units), dtype=torch.bool))
    with pretended_gpu(run_kernels=False) as gpu:
        avatar, layout, camera, pose = to_device((avatar, field.layout, CAMERA, avatar.pose()), gpu.device)
        pose.translation.requires_grad_()
        (splats, chosen), zeros = avatar.splats(pose, camera), avatar.rows.new_zeros
        splats.means.sum().backward()
        image_loss(zeros(5, 7, 3), zeros(5, 7), zeros(5, 7, 4, dtype=torch.uint8), zeros(3))
        SplatAdam(layout, zeros(9, 16), zeros(9, 16)).step(avatar.rows, chosen, layout.rows, zeros(9), zeros(()))
        kernels_for(chosen).front_splats(splats.means, splats.opacities, camera.viewmat[:3], 2, 3)
    for architecture in ARCHITECTURES:
        compiled = [usage(kernel) for kernel in compile_launches(gpu.launches, architecture)]
        assert len(compiled) == 11
        assert not any(kernel.spilled for kernel in compiled)
