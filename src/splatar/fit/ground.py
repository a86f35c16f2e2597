"""How many metres a reconstruction's unit is, and where its floor lies, from the body that moves through it.

The body is fitted in metres from the camera. A point of it is at `offset + scale * centre` in the world, where the
camera's centre is in the reconstruction's units. At the right scale a planted foot stands still, on the floor.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

_SCALE_STEP = 0.015  # of its logarithm: 2 cm on a floor that lies 1.3 m below the camera
_SCENE_DISTANCE = (0.3, 100)  # the bounds on the median point's distance, over the person's
_WAITS = (0.15, 0.3, 0.6)  # seconds for which a foot is expected to stay
_SLIP, _DEPTH_WEIGHT = 0.01, 0.3  # metres; one camera sees a slip along its ray less well
_PLAUSIBLE = 0.5  # how much more than the least cost a scale may have
_UNDERGROUND, _LIKELY_WEIGHT = 0.03, 0.2

_MAX_TILT, _TILT_STEPS = math.radians(20), 31  # between the body's up direction and the floor's
_FLOOR_REACH = 2.0  # metres from the feet at which a point counts half
_FLOOR_THICKNESS, _FLOOR_WIDTH = 0.02, 0.15  # metres; the second is a standard deviation, which a wall's edge lacks
_MIN_FLOOR_POINTS, _MOST_POINTS = 20, 5000
_MAX_CHANGE = 0.1  # of the scale, from the vote to the fitted plane
_FLOOR_CONTRAST = 3  # a wall has as many points at one height as at the next; a floor has this many times more


@dataclass(frozen=True)
class Ground:
    scale: float  # metres for each unit of the reconstruction
    up: Tensor | None  # (3,) the floor's normal, if one was found


def find_ground(
    supports: Tensor,  # (T, S, 3) metres from the camera, in the world's axes: points of which one should stand still
    soles: Tensor | None,  # (T, 3) likewise: the body's lowest point; None if the feet are not shown
    times: Tensor,  # (T,) seconds
    centres: Tensor,  # (T, 3) of the camera
    points: Tensor,  # (P, 3) on the background
    up: Tensor,  # (3,) by the body
) -> Ground:
    points = points[:: 1 + len(points) // _MOST_POINTS]
    travel = (centres - centres[0]).norm(dim=1).max()
    size = (points - centres.mean(0)).norm(dim=1).median() if len(points) else 3 * travel
    if not size > 0:
        return Ground(1.0, None)
    usual = supports.norm(dim=-1).median() / size
    least, most = map(math.log, _SCENE_DISTANCE)
    scales = usual * torch.arange(least, most, _SCALE_STEP).exp()
    costs = _sliding(supports, times, centres, scales)
    plausible = costs < costs.min() + _PLAUSIBLE
    if soles is not None and (floor := _floor(soles, centres, points, up, scales, plausible)):
        return floor
    # Where the feet leave the scale open, the background stays behind the person, with little of it under their soles.
    likely = 2 * usual
    if soles is not None and len(points) and (lowest := ((points - centres.mean(0)) @ up).quantile(_UNDERGROUND)) < 0:
        likely = ((soles @ up).median() / lowest).clamp(1.2 * usual, 4 * usual)
    return Ground(float(scales[(costs + _LIKELY_WEIGHT * (scales / likely).log().square()).argmin()]), None)


def _sliding(supports: Tensor, times: Tensor, centres: Tensor, scales: Tensor) -> Tensor:
    """For each of the scales, a robust mean of how far the stillest support moves."""
    now = torch.arange(0, len(times), 1 + len(times) // 400).repeat(len(_WAITS))
    waits = torch.tensor(_WAITS).repeat_interleave(len(now) // len(_WAITS))
    later = torch.searchsorted(times, times[now] + waits).clamp(max=len(times) - 1)
    slips = supports[later] - supports[now] + scales.view(-1, 1, 1, 1) * (centres[later] - centres[now])[:, None]
    along = (slips * F.normalize(supports[now], dim=-1)).sum(-1)
    squares = slips.square().sum(-1) - (1 - _DEPTH_WEIGHT**2) * along.square()
    return (squares.amin(2) / _SLIP**2).log1p().mean(1)


def _floor(
    soles: Tensor, centres: Tensor, points: Tensor, up: Tensor, scales: Tensor, plausible: Tensor
) -> Ground | None:
    """Each point votes, for each tilt, for the scale at which it would be level with the soles."""
    tilts = torch.linspace(-_MAX_TILT, _MAX_TILT, _TILT_STEPS).tan()
    level = torch.linalg.svd(up[None]).Vh[1:]
    normals = F.normalize(up + torch.cartesian_prod(tilts, tilts) @ level, dim=1)
    offsets, sole = points - centres.mean(0), soles.mean(0)
    wanted = (normals @ sole)[:, None] / (normals @ offsets.T)  # (tilts, P)
    bins = ((wanted / scales[0]).log() / _SCALE_STEP).round().nan_to_num(-1).clamp(-1, len(scales)).long() + 1
    squares = wanted.square() * offsets.square().sum(1) - 2 * wanted * (offsets @ sole) + sole @ sole
    weights = (1 / (1 + squares / _FLOOR_REACH**2)).nan_to_num(0)
    votes = torch.zeros(len(normals), len(scales) + 2).scatter_add_(1, bins, weights)[:, 1:-1]
    peaks = F.avg_pool1d(votes, 3, 1, 1) - F.avg_pool1d(votes, 11, 1, 5)  # walls and clutter vote evenly
    tilt, step = divmod(int((peaks * plausible).argmax()), len(scales))

    scale, thickness = scales[step], _FLOOR_THICKNESS
    heights = (scale * offsets - sole) @ normals[tilt]
    for _ in range(6):
        on_floor = heights.abs() < thickness
        if on_floor.sum() < _MIN_FLOOR_POINTS:
            return None
        middle = points[on_floor].mean(0)
        _, spreads, axes = torch.linalg.svd(points[on_floor] - middle, full_matrices=False)
        normal = axes[2] * (axes[2] @ up).sign()
        heights = scale * (points - middle) @ normal
        # Narrowing to the points' own scatter sheds the foot of a wall.
        thickness = min(_FLOOR_THICKNESS, 0.002 + 4 * float(heights[on_floor].abs().median()))
    wide = scale * spreads[1] / on_floor.sum().sqrt() > _FLOOR_WIDTH
    beside = (heights.abs() < 5 * thickness).sum() - on_floor.sum()
    found = (soles @ normal / ((middle - centres) @ normal)).median()
    agrees = normal @ up > math.cos(_MAX_TILT) and (found / scale - 1).abs() < _MAX_CHANGE
    return Ground(float(found), normal) if wide and agrees and on_floor.sum() > _FLOOR_CONTRAST * beside / 4 else None
