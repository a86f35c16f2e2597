"""How training is divided, and what a phase hands to the next."""

from dataclasses import replace

import pytest
import torch

from splatar.avatar.correctives import KeyPoses
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT
from splatar.settings.sections import TrainSettings
from splatar.train.trainer import Trainer, plan_phases

from .miniature import miniature_trainer


@pytest.mark.parametrize("shrinks", [(1,), (4, 2, 1), (4, 2, 1, 1)])
@pytest.mark.parametrize("steps", [1, 2, 37, 5000])
def test_the_phases_share_out_the_steps_and_alignments(steps, shrinks):
    phases = plan_phases(TrainSettings(steps=steps, shrinks=shrinks, alignments=7), side=1000)
    assert [step for phase in phases for step in phase.steps] == list(range(steps))
    assert phases[-1].shrink == 1
    assert not any(phase.alignments for phase in phases if phase.shrink > 2)
    if len(phases) == len(shrinks):
        assert sum(phase.alignments for phase in phases) == 7


def test_a_small_person_is_not_shrunk_to_nothing():
    planned = [[phase.shrink for phase in plan_phases(TrainSettings(), side)] for side in (40, 200, 400)]
    assert planned == [[1], [2, 1], [4, 2, 1]]


def _learnt(body_model):
    trainer = miniature_trainer(body_model, "cpu", steps=1)
    field = trainer.learner.field
    field.correctives.data.normal_(generator=torch.Generator().manual_seed(0))
    return trainer, trainer.avatar()


def test_the_next_phase_starts_on_the_surface_where_this_one_ended(body_model):
    trainer, before = _learnt(body_model)
    following = Trainer(trainer.course, trainer.phase, before.body, trainer.poses, before.correctives)
    pose = trainer.poses[0]
    body, moves = before.body, before.correctives.at(pose)[:, :3]
    assert moves.abs().max() > 1e-3
    assert (following.avatar().correctives.at(pose)[:, :3] - moves).abs().max() < 0.05 * moves.abs().max()
    torch.testing.assert_close(
        following.survey.sightings[0].posed, body.posed(body.template + moves, body.joints, pose)
    )


def test_other_key_poses_can_have_the_same_effect(body_model):
    trainer, avatar = _learnt(body_model)
    poses = Pose.concatenate([trainer.poses] * 40)
    poses.rotations[:, JOINT["left_elbow"], 1] = torch.linspace(-1.5, 0, 40)
    few, many = KeyPoses.of(poses, 4), KeyPoses.of(poses, 12)
    old = replace(avatar.correctives, key_poses=few, values=avatar.correctives.values[: 7 * 4])
    new = replace(old, key_poses=many, values=old.values_for(many, poses).flatten(0, 1))
    wanted, found = (torch.stack([one.at(poses[row]) for row in range(40)]) for one in (old, new))
    assert (found - wanted).norm() < 0.2 * (wanted - wanted.mean(0)).norm()
