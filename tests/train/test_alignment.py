"""Photometric alignment finds the pose in which a picture of the avatar was drawn."""

from dataclasses import replace

import pytest
import torch

from splatar import Avatar
from splatar.demo.video import demo_camera
from splatar.fit.figure import Figure
from splatar.fit.freedom import Freedom
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_NAMES
from splatar.formats.tensors import to_device
from splatar.train.alignment import align
from splatar.train.kernels import kernels_for
from splatar.train.targets import Target

from ..fit.truth import as_bytes, demo_person, evidence_of, observe
from .studio import small_run


def test_a_disturbed_pose_is_recovered_from_the_picture_alone(tmp_path_factory):
    avatar, camera = Avatar.load(small_run(tmp_path_factory)[1] / "avatar.safetensors"), demo_camera((360, 480))
    true, figure = demo_person().motion(2).poses[:1], Figure.of(avatar.body)
    image, alpha = avatar.render(true[0], camera)
    target = Target(torch.from_numpy(as_bytes(torch.cat([image, alpha[..., None]], -1))), camera)
    evidence = evidence_of(observe(demo_person().landmarks(true), camera), [as_bytes(alpha)], camera, torch.zeros(1))
    evidence = replace(evidence, confidence=0 * evidence.confidence)

    rotations = true.rotations.clone()
    for joint, axis in (("pelvis", 1), ("left_shoulder", 2), ("right_hip", 2), ("head", 1), ("right_elbow", 1)):
        rotations[:, JOINT[joint], axis] += 0.06
    start = Pose(rotations, true.translation + torch.tensor([0.015, -0.01, 0]), true.expression)
    freedom = Freedom.of(avatar.body.rig, JOINT_NAMES, expressions=True)
    found = align(avatar, figure, evidence, lambda _: target, start, freedom, [4, 2, 2, 1, 1, 1])

    def pixels_off(poses):
        return (camera.project(avatar.posed_mesh(poses)) - camera.project(avatar.posed_mesh(true))).norm(dim=-1)

    assert pixels_off(start).median() > 3
    assert pixels_off(found).median() < 0.5


@pytest.mark.parametrize("colors", [True, False])
def test_a_gpu_finds_the_same_cells(gpu, colors):
    torch.manual_seed(0)
    image, alpha, photo = torch.rand(19, 29, 3), torch.rand(19, 29), torch.randint(256, (19, 29, 4), dtype=torch.uint8)
    splats = 30 * torch.randn(150, 3), torch.rand(150).round(), torch.eye(3, 4) * torch.tensor([[1], [1], [0.03]])

    def cells(device):
        kernels = kernels_for(alpha.to(device))
        front = kernels.front_splats(*to_device(splats, device), 3, 4)
        return front.cpu(), kernels.slides(*to_device((image, alpha, photo), device), colors, front >= 0).cpu()

    front, rows = cells("cpu")
    assert 0 < (front >= 0).sum() < 12
    torch.testing.assert_close(cells(gpu.device), (front, rows), atol=1e-4, rtol=1e-4)
