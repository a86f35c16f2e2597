"""What is switched off or held fixed does not change."""

import pytest
import torch

from splatar.train.parts import Switches

from .miniature import miniature_trainer


def trained(body_model, **switches):
    trainer = miniature_trainer(body_model, "cpu", steps=6, switches=Switches(**switches))
    rotations = trainer.rotations.clone()
    for number in range(6):
        trainer.step(number)
    assert torch.equal(trainer.rotations, rotations)  # there are no alignments
    return trainer


@pytest.mark.parametrize("on", [False, True])
def test_pose_conditioning_and_joint_offsets(body_model, on):
    trainer = trained(body_model, pose_conditioning=on, joint_offsets=on)
    field = trainer.learner.field
    assert trainer.avatar().correctives.values.any() == on
    assert field.shape[len(field.vertex_modes) :].any() == on


def test_the_laplacians_smooth_the_offsets(body_model):
    def roughness(factor):
        learner = trained(body_model, laplacian=factor).learner
        return learner.penalty.laplacian(learner.field.mesh_values().detach()).square().mean()

    assert roughness(1e5) < 0.8 * roughness(0)
