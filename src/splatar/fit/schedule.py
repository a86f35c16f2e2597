"""Which views a phase of the fit uses, and how much error it forgives."""

import numpy as np
import torch
from torch import Tensor

KEY_VIEWS = 40  # the views that shared values are fitted to
TOLERANCE = 2.0  # standard deviations, at the end of each phase


def spread_views(confidence: Tensor, count: int) -> Tensor:
    """At most `count` evenly spaced views, of those with some (T, L) `confidence`."""
    shown = (confidence > 0).any(1).nonzero()[:, 0]
    return shown[torch.linspace(0, len(shown) - 1, min(count, len(shown))).round().long()]


def annealed(start: float, steps: int) -> list[float]:
    return np.geomspace(start, TOLERANCE, steps).tolist()
