"""The focal length, from how the outline changes as the person turns and moves.

Detectors' landmarks lean towards an ordinary lens, so here they only keep the limbs from straying.
"""

from dataclasses import replace

import numpy as np

from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.freedom import Freedom
from splatar.fit.identity import Identity, joint_offset_modes
from splatar.fit.landmarks import body_sets
from splatar.fit.outline import Silhouette
from splatar.fit.problem import SharedUnknowns, Term, fit_identity
from splatar.formats.motion import Pose

_OUTLINE_NOISE = 0.004  # metres


def refine_lens(
    dressed: BodyModel, evidence: Evidence, poses: Pose, freedom: Freedom, tolerances: list[float]
) -> float:
    """The factor by which the focal length should grow. The shape is free too, since it was fitted to the old lens."""
    guides = [marks.loosened(4, 20) for marks in body_sets(Figure.of(dressed))]
    terms: list[Term] = [*guides, replace(Silhouette.of(dressed, clothed=True), noise=_OUTLINE_NOISE)]
    shapes, height = (~dressed.face_shapes).nonzero()[:, 0], float(np.ptp(dressed.template[:, 1].numpy()))
    unknowns = SharedUnknowns(shapes, joint_offset_modes()[:0], ~interior(dressed), height, focal=True)
    return fit_identity(dressed, Identity.mean(dressed), evidence, poses, terms, freedom, tolerances, unknowns)[1]
