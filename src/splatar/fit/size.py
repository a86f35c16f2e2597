"""How large the person is, by a rig's cameras or by a dataset's word on their distance. One camera cannot tell."""

from dataclasses import replace

import torch
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.freedom import ROTATION_VALUES, SKELETAL_VALUES
from splatar.fit.initial import place_body
from splatar.formats.landmarks import LANDMARK
from splatar.formats.skeleton import SIDES
from splatar.geometry.triangulation import meeting_points, rays

# Pairs of landmarks whose distance hardly changes with the pose or the expression.
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle"))
_FACE = ((33, 263), (133, 362), (70, 300), (168, 2), (33, 2), (263, 2), (168, 152), (234, 454))
FACE_SPANS = [(LANDMARK[f"face_{first}"], LANDMARK[f"face_{second}"]) for first, second in _FACE]
BODY_SPANS = [
    *((LANDMARK[f"{side}_{first}"], LANDMARK[f"{side}_{second}"]) for side in SIDES for first, second in _LIMBS),
    *((LANDMARK[f"left_{name}"], LANDMARK[f"right_{name}"]) for name in ("shoulder", "ear")),
]


def seen_size(figure: Figure, evidence: Evidence, spans: list[tuple[int, int]]) -> float | None:
    """The person's size in the cameras' unit over the figure's in metres; None if no span is seen twice at once."""
    if not evidence.from_rig:
        return None
    ends = torch.tensor(spans).flatten()
    weights = evidence.confidence[:, ends] * (evidence.confidence[:, ends] > 0.3)
    points, solid = meeting_points(*rays(evidence.cameras, evidence.points[:, ends]), weights, evidence.moments.rows)
    own = figure.posed(figure.body.rig.at_rest()[None]).locate(figure.first_landmark + ends)
    ratios = (_lengths(points) / _lengths(own))[solid[:, ::2] & solid[:, 1::2]]
    return float(ratios.median()) if len(ratios) else None


def true_size(figure: Figure, evidence: Evidence) -> float | None:
    """Roughly, the person's size over the figure's, if the evidence shows it."""
    if evidence.expected is None or not (placed := evidence.placed).any():
        return seen_size(figure, evidence, BODY_SPANS)
    places = evidence.expected[:, ROTATION_VALUES:SKELETAL_VALUES], place_body(figure, evidence).translation
    true, own = evidence.cameras.to_camera(torch.stack(places, 1))[placed, :, 2].T
    return float((true / own).median())


def at_face_size(figure: Figure, evidence: Evidence) -> Evidence:
    """For a face on a rigid body: with no word on where it is, and any rig scaled to make it the figure's size."""
    if evidence.trust is not None:
        evidence = replace(
            evidence, trust=evidence.trust.index_fill(1, torch.arange(ROTATION_VALUES, SKELETAL_VALUES), 0)
        )
    size = seen_size(figure, evidence, FACE_SPANS)
    return rescaled(evidence, 1 / size) if size else evidence


def rescaled(evidence: Evidence, factor: float) -> Evidence:
    """The same pictures, of a world that is `factor` times as large."""
    viewmats = evidence.cameras.viewmats.clone()
    viewmats[:, :3, 3] *= factor
    return replace(evidence, cameras=replace(evidence.cameras, viewmats=viewmats))


def _lengths(ends: Tensor) -> Tensor:
    return (ends[:, ::2] - ends[:, 1::2]).norm(dim=-1)
