"""A rig's unit of length: checked if the calibration states it, and found from the person's height if not."""

import numpy as np

from splatar.body.model import BodyModel
from splatar.errors import SplatarError
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.registration import register
from splatar.fit.schedule import spread_views
from splatar.fit.size import BODY_SPANS, rescaled, seen_size

_HEIGHTS = (0.8, 2.6)  # metres that a rough measure of a person may give
_VIEWS, _STEPS = 24, 3


def metres_per_unit(body: BodyModel, evidence: Evidence, *, metric: bool, height: float) -> float:
    """`height` counts only if the rig is not `metric`."""
    size = seen_size(Figure.of(body), evidence, BODY_SPANS)
    if size is None:
        raise SplatarError("No two cameras show the person clearly at the same time and from different directions.")
    rough = size * float(np.ptp(body.template[:, 1].numpy()))
    if metric and not _HEIGHTS[0] < rough < _HEIGHTS[1]:
        raise SplatarError(
            f"By the calibration the person is about {rough:.3g} m tall, so its unit of length is wrong."
        )
    if metric:
        return 1.0
    some = rescaled(evidence.select(spread_views(evidence, _VIEWS)), height / rough)
    return height / rough * height / register(body, some, _STEPS, fit_focal=False, height=height).identity.height(body)
