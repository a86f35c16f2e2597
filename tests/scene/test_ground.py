"""A reconstruction's unit and floor are found from a walker, whatever the unit is and whichever way is up."""

import pytest
import roma
import torch
import torch.nn.functional as F

from splatar.fit.ground import find_ground

TIMES = torch.arange(90) / 30
TURN = roma.rotvec_to_rotmat(torch.tensor([2.0, 0.5, -1]))


def walk_past(points, unit, *, feet=True, travel=1.0):
    """The camera keeps pace with the walker, so that nothing but the planted foot stands still."""
    random = torch.Generator().manual_seed(0)
    strides = TIMES[:, None] + torch.tensor([0, 0.5])
    swing = (2 * strides.frac()).clamp(max=1)
    x = strides.floor() + swing - torch.tensor([0, 0.5])
    supports = torch.stack([x, 0.1 * (torch.pi * swing).sin(), 0 * x], -1)
    centres = torch.stack([travel * TIMES, 1.4 + 0 * TIMES, 3 + 0 * TIMES], 1)
    supports = supports - centres[:, None] + 0.004 * torch.randn(supports.shape, generator=random)
    soles = supports[torch.arange(len(TIMES)), supports[..., 1].argmin(1)] @ TURN.T
    leaning = TURN @ F.normalize(torch.tensor([0.1, 1, 0.1]), dim=0)
    centres, points = (values @ TURN.T / unit for values in (centres, points))
    return find_ground(supports @ TURN.T, soles if feet else None, TIMES, centres, points, leaning)


def box(low, high, count):
    shares = torch.rand(count, 3, generator=torch.Generator().manual_seed(count))
    return torch.tensor(low) + shares * (torch.tensor(high) - torch.tensor(low))


WALL, FLOOR = box((-2.0, 0, -2), (5, 3, -2), 2000), box((-2.0, 0, -2), (5, 0.005, 1), 150)
TABLE = box((1.0, 0.7, -1.5), (2, 0.7, -0.5), 600)


@pytest.mark.parametrize("unit", [0.01, 37.0])
def test_the_floor_is_not_the_table_or_the_wall(unit):
    ground = walk_past(torch.cat([WALL, FLOOR, TABLE]), unit)
    assert ground.scale == pytest.approx(unit, rel=0.01)
    torch.testing.assert_close(ground.up, TURN[:, 1], atol=0.01, rtol=0)


@pytest.mark.parametrize("points", [WALL, torch.cat([WALL, TABLE]), WALL[:0]], ids=["wall", "table", "nothing"])
def test_without_a_floor_the_planted_foot_gives_the_scale(points):
    ground = walk_past(points, 5.0)
    assert ground.scale == pytest.approx(5, rel=0.03) and ground.up is None


def test_the_floor_gives_the_scale_when_the_camera_hardly_moves():
    assert walk_past(torch.cat([WALL, FLOOR]), 5.0, travel=0.001).scale == pytest.approx(5, rel=0.01)
