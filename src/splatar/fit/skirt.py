"""Telling a skirt, a dress or a long coat from trousers: it fills the gap between the legs."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.landmarks import cauchy
from splatar.fit.problem import in_chunks
from splatar.fit.skirt_mesh import SKIRT, outer_silhouette, plain_skirt, trunk_and_legs, with_skirt
from splatar.formats.landmarks import LANDMARK
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, SIDES
from splatar.geometry.cameras import project

_STEP = 0.01  # metres between the heights that are probed, as are the next seven lengths
_HANGING = 0.7  # the least cosine between a thigh and the trunk's downward axis
_LEGS_APART = 0.12  # between the knees in the picture, for a view to count
_WIDE_OPENING = 0.045  # in the mask
_WIDE_GAP = 0.08  # between the bare legs, which the mask of a long skirt fills
_LONG_FILL = 0.12  # the height over which it must do so
_TAPER = 0.045  # trousers take longer than this to go from touching to wide apart
_SHORTEST = 0.22  # below the hip joints: thighs and trousers may touch above that
_HEM_RADIUS = 0.17  # a hem's near or far side hangs lower in the picture than its middle
_PROBES = 16  # from one leg's axis to the other's
_FEWEST_VIEWS = 3
_AGREEMENT = 0.75  # the share of the counted views that must show a skirt
_FLARES = (0.0, 0.03, 0.06, 0.09, 0.12, 0.16, 0.2, 0.25, 0.3)  # metres


def find_skirt(body: BodyModel, evidence: Evidence, poses: Pose) -> Tensor | None:
    """The (R, N, 3) wall of the plain skirt that best explains the outlines round a bare `body`; None for trousers."""
    hem = find_hem(body, evidence, poses)
    if hem is None:
        return None

    def agreement(wall: Tensor) -> float:
        on_skirt, misses = _skirt_outline(with_skirt(body, wall), evidence, poses)
        return float((on_skirt * cauchy(misses.square(), 0.02)).sum())

    return max((plain_skirt(body, hem, flare) for flare in _FLARES), key=agreement)


def find_hem(body: BodyModel, evidence: Evidence, poses: Pose) -> float | None:
    """The bind-pose height of the hem, if view after view shows one.

    Between trouser legs the background shows as a wedge. Under a skirt it starts low down, and is wide at once;
    or it does not show at all where the legs are well apart.
    """
    hems = _hems_in_views(body, evidence, poses)
    shown = hems[hems.isfinite()]
    return float(shown.median()) if len(shown) >= max(_FEWEST_VIEWS, _AGREEMENT * len(hems)) else None


def without_skirt_outline(body: BodyModel, evidence: Evidence, poses: Pose) -> Evidence:
    """The evidence less the outline points that the body's skirt draws, which say little about the legs in it."""
    if SKIRT not in body.regions:
        return evidence
    return replace(evidence, outward=evidence.outward * ~_skirt_outline(body, evidence, poses)[0][..., None])


def _skirt_outline(body: BodyModel, evidence: Evidence, poses: Pose) -> tuple[Tensor, Tensor]:
    """(T, M): which outline points the skirt draws, and by how many metres it misses them."""
    silhouette, on_skirt, misses = outer_silhouette(body), [], []
    for posed, seen in in_chunks(Figure.of(body), evidence, poses):
        match = silhouette.match(posed, seen)
        on_skirt.append(match.found & body.regions[SKIRT][match.anchors])
        misses.append(match.overhang * seen.metres_per_pixel(match.local))
    return torch.cat(on_skirt), torch.cat(misses)


def _hems_in_views(body: BodyModel, evidence: Evidence, poses: Pose) -> Tensor:
    """For each view that can tell, the bind-pose height of the hem that it shows; NaN for trousers."""
    chains = torch.tensor([[JOINT[f"{side}_{name}"] for name in ("hip", "knee", "ankle")] for side in SIDES])
    hip, knee, ankle = body.joints[chains[0], 1].tolist()
    heights = torch.arange(hip, ankle - _HEM_RADIUS, -_STEP)
    thigh, shin = ((heights - knee) / (hip - knee)).clamp(min=0), ((heights - knee) / (ankle - knee)).clamp(min=0)
    blend = torch.stack([thigh, 1 - thigh - shin, shin], 1)
    radii = (blend @ body.joints[chains[0]])[:, 0] - _inner_side(body, heights)

    # (T, H, 3) in camera space: the legs' axes, and the direction across them in the picture.
    joints = evidence.cameras.to_camera(Figure.of(body).posed(poses).joints)
    left, right = (blend @ joints[:, chain] for chain in chains)
    sight, down = F.normalize(left + right, dim=-1), F.normalize((left + right)[:, -1:] - (left + right)[:, :1], dim=-1)
    apart = ((left - right) * F.normalize(torch.linalg.cross(sight, down), dim=-1)).sum(-1).abs()
    probes = left[:, :, None].lerp(right[:, :, None], (torch.arange(_PROBES)[:, None] + 0.5) / _PROBES)
    pixels = project(probes.flatten(1, 2), evidence.cameras.K)
    size = torch.tensor([evidence.cameras.width, evidence.cameras.height])
    framed = ((pixels > 0) & (pixels < size)).view(*apart.shape, -1).all(-1)
    outside = torch.stack([_outside(*view) for view in zip(pixels, evidence.outline, evidence.outward, strict=True)])
    opening = outside.view(*apart.shape, -1).float().mean(-1) * apart * framed

    def first(rows: Tensor) -> Tensor:
        """(T,) the greatest height at which (T, H) `rows` holds."""
        return torch.where(rows, heights, -torch.inf).amax(1)

    # Below the ankles, the background shows between any two shoes.
    on_legs = framed & (heights > ankle)
    wide, parted = first(on_legs & (opening > _WIDE_OPENING)), first(on_legs & (apart - 2 * radii > _WIDE_GAP))
    opened = first((opening > 0) | ~framed).clamp(min=heights[-1])
    slopes = (sight * down).sum(-1).abs().asin().tan().gather(1, (heights - opened[:, None]).abs().argmin(1, True))
    hems = (opened + _HEM_RADIUS * slopes[:, 0]).clamp(min=ankle)
    skirted = ((opened - wide < _TAPER) | (parted - opened > _LONG_FILL)) & (hems < hip - _SHORTEST)
    knees = (evidence.confidence[:, [LANDMARK[f"{side}_knee"] for side in SIDES]] > 0.3).all(1)
    telling = knees & evidence.outward.flatten(1).any(1) & (apart[:, blend[:, 1].argmax()] > _LEGS_APART)
    # Between the knees of someone seated, the lap hides the background as a skirt would.
    thighs = F.normalize(joints[:, chains[:, 1]] - joints[:, chains[:, 0]], dim=-1)
    trunk = F.normalize(joints[:, JOINT["pelvis"]] - joints[:, JOINT["neck"]], dim=-1)
    telling &= ((thighs * trunk[:, None]).sum(-1) > _HANGING).all(1)
    return torch.where(skirted, hems, torch.nan)[telling & wide.maximum(parted).isfinite()]


def _inner_side(body: BodyModel, heights: Tensor) -> Tensor:
    """(H,) the least x of the left leg at each height."""
    points = body.template[trunk_and_legs(body) & (body.template[:, 0] >= 0)]
    distances = (points[:, 1] - heights[:, None]).abs()
    return torch.where(distances < distances.amin(1, keepdim=True) + 0.02, points[:, 0], torch.inf).amin(1)


def _outside(pixels: Tensor, outline: Tensor, outward: Tensor) -> Tensor:
    """(P,) whether the (P, 2) pixels lie in front of the nearest point of one view's outline."""
    nearest = torch.cdist(pixels, outline).masked_fill(~outward.any(-1), torch.inf).argmin(1)
    return ((pixels - outline[nearest]) * outward[nearest]).sum(-1) > 0
