"""Which views a phase of the fit uses, and how much error it forgives."""

import numpy as np
import torch
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.geometry.moments import Moments

KEY_VIEWS = 40  # the views that shared values are fitted to
TOLERANCE = 2.0  # standard deviations, at the end of each phase
_MOST_VIEWS_A_TIME = 8  # that count as more than these; further cameras are no substitute for further poses


def spread_views(evidence: Evidence, count: int, landmarks: slice = slice(None)) -> Tensor:
    """About `count` of the views that show any of the `landmarks`: all those of some evenly spaced times."""
    shown = (evidence.confidence[:, landmarks] > 0).any(1).nonzero()[:, 0]
    moments = Moments.of(evidence.times[shown])
    total = len(moments.firsts)
    kept = min(total, max(count * total // max(len(shown), 1), count // _MOST_VIEWS_A_TIME))
    return shown[torch.isin(moments.rows, torch.linspace(0, total - 1, kept).round().long())]


def annealed(start: float, steps: int) -> list[float]:
    return np.geomspace(start, TOLERANCE, steps).tolist()
