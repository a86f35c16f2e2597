"""First poses from flat landmarks alone: of many candidates, the smooth sequence that looks most like them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.freedom import Freedom
from splatar.formats.motion import Pose
from splatar.geometry.rotations import rotation_matrices

_YAWS, _PITCHES = 24, (-0.5, -0.25, 0.0, 0.25, 0.5)  # radians
_PITCH_SPREAD = 0.3
_CANDIDATES = 600
_NOISE = 0.12  # by how much a landmark misses the best candidate's, in the part's own sizes
_SPEED = 2.0  # how fast landmarks usually move, in those sizes a second


def search_turns(model: Tensor, evidence: Evidence, landmarks: Tensor) -> Tensor:
    """(T, 3, 3) camera-space rotations under which the upright (R, 3) `model` looks like those `landmarks`."""
    angles = torch.cartesian_prod(torch.tensor(_PITCHES), torch.arange(_YAWS) * 2 * torch.pi / _YAWS)
    x, y, z = torch.eye(3)
    # Upside down, since the camera's y points down.
    turns = rotation_matrices((angles[:, :1] + torch.pi) * x) @ rotation_matrices(angles[:, 1:] * y)
    candidates = (model - model.mean(0)) @ turns.mT
    misses, rolls = _likeness(candidates[None], evidence, landmarks)
    chosen = _smoothest(misses + (angles[:, 0] / _PITCH_SPREAD) ** 2, candidates, evidence.times)
    return rotation_matrices(rolls.gather(1, chosen[:, None]) * z) @ turns[chosen]


def search_joints(
    figure: Figure, evidence: Evidence, poses: Pose, freedom: Freedom, joints: list[int], landmarks: Tensor
) -> Tensor:
    """(T, J, 3) rotations of `joints`, a chain from its top, under which the `landmarks` look as they are seen."""
    rig, free = figure.body.rig, torch.isin(freedom.joints, torch.tensor(joints))
    limits, rest, spreads = freedom.limits[:, free], freedom.rest[free], freedom.precision.diagonal()[free] ** -0.5
    # An even spread over what the joints usually do, and well beyond.
    lowest, highest = limits[0].maximum(rest - 3 * spreads), limits[1].minimum(rest + 3 * spreads)
    values = lowest.lerp(highest, torch.quasirandom.SobolEngine(len(rest), scramble=True, seed=0).draw(_CANDIDATES))
    tried = rig.at_rest()[None][torch.zeros(_CANDIDATES, dtype=torch.long)]
    tried.rotations.flatten(1)[:, freedom.values[: len(free)][free]] = values

    posed, parent = figure.posed(tried), rig.parents[joints[0]]
    candidates = posed.skeleton_only().locate(figure.first_landmark + landmarks) @ posed.orientations[:, parent]
    candidates = candidates - candidates.mean(1, keepdim=True)
    placed = figure.posed(poses)
    turns = evidence.cameras.viewmats[:, :3, :3] @ placed.orientations[:, parent]
    zoom = 1 / evidence.metres_per_pixel(evidence.cameras.to_camera(placed.joints[:, joints[:1]]))
    misses, _ = _likeness(candidates @ turns[:, None].mT, evidence, landmarks, zoom=zoom)
    chosen = _smoothest(misses + ((values - rest) / spreads).square().sum(1) / 2, candidates, evidence.times)
    return tried.rotations[chosen][:, joints]


def _likeness(
    candidates: Tensor, evidence: Evidence, landmarks: Tensor, zoom: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """(T, N) costs of (T or 1, N, R, 3) camera-space candidates, and the angles by which they should roll.

    They are moved to match, and either scaled by (T, 1) `zoom` pixels a metre, or scaled and rolled to match too.
    """
    weights = evidence.confidence[:, None, landmarks]
    shares = F.normalize(weights, p=1, dim=-1)
    seen, flat = (
        torch.view_as_complex(p.contiguous()) for p in (evidence.points[:, None, landmarks], candidates[..., :2])
    )
    seen, flat = (points - (shares * points).sum(-1, keepdim=True) for points in (seen, flat))
    best = (shares * seen * flat.conj()).sum(-1) / (shares * flat.abs().square()).sum(-1).clamp(min=1e-9)
    factors = best if zoom is None else zoom
    size = (shares * seen.abs().square()).sum(-1).sqrt() if zoom is None else zoom * _size(candidates[0])
    squares = ((factors[..., None] * flat - seen).abs() / (_NOISE * size.clamp(min=1e-6))[..., None]).square()
    return 4 * (weights * (squares / 4).log1p()).sum(-1), best.angle()


def _size(candidates: Tensor) -> Tensor:
    return candidates.square().sum(-1).mean().sqrt()


def _smoothest(costs: Tensor, candidates: Tensor, times: Tensor) -> Tensor:
    """(T,) the path through (T, N) `costs` that is cheapest when moving between (N, R, 3) `candidates` costs too."""
    moves = torch.cdist(candidates.flatten(1), candidates.flatten(1)) / (candidates.shape[1] ** 0.5 * _size(candidates))
    totals, sources = costs[0], []
    for cost, gap in zip(costs[1:], times.diff(), strict=True):
        totals, source = (totals + (moves / (_NOISE + _SPEED * gap)).square()).min(1)
        totals = totals + cost
        sources.append(source)
    path = [totals.argmin()]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return torch.stack(path[::-1])
