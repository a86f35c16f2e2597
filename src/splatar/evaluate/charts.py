"""The geometry of a line chart, in SVG's units; `templates/charts.html` draws it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

Tick = tuple[float, str]  # position and label


@dataclass(frozen=True)
class Chart:
    x_label: str
    y_label: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    lines: dict[str, str]  # label to path data
    bands: dict[str, list[tuple[float, float]]]  # label to left edges and widths

    width, height = 520, 260
    left, right, top, bottom = 52, 500, 26, 218


def line_chart(
    x: Sequence[float],
    lines: Mapping[str, Sequence[float | None]],
    x_label: str,
    y_label: str,
    bands: Mapping[str, Sequence[bool]] | None = None,
) -> Chart:
    """Both axes start at zero. `x` rises; None leaves a gap in a line; a band shades the points that it marks."""
    x_ticks = round_ticks(max(x, default=0), least_step=1)
    y_ticks = round_ticks(max((y for line in lines.values() for y in line if y is not None), default=0))

    def across(value: float) -> float:
        return round(Chart.left + (Chart.right - Chart.left) * value / x_ticks[-1], 1)

    def down(value: float) -> float:
        return round(Chart.bottom + (Chart.top - Chart.bottom) * value / y_ticks[-1], 1)

    def path(values: Sequence[float | None]) -> str:
        points = [None if y is None else f"{across(at)},{down(y)}" for at, y in zip(x, values, strict=True)]
        # With round caps, "h0" makes a lone point show.
        return "".join(f"M{' '.join(filter(None, run))}h0" for drawn, run in groupby(points, bool) if drawn)

    def spans(marked: Sequence[bool]) -> list[tuple[float, float]]:
        edges = [across(edge) for edge in (*x[:1], *np.add(x[:-1], x[1:]) / 2, *x[-1:])]
        runs = np.flatnonzero(np.diff([False, *marked, False])).reshape(-1, 2)
        return [(edges[first], max(round(edges[end] - edges[first], 1), 1)) for first, end in runs]

    return Chart(
        x_label,
        y_label,
        [(across(tick), f"{tick:g}") for tick in x_ticks],
        [(down(tick), f"{tick:g}") for tick in y_ticks],
        {label: path(values) for label, values in lines.items()},
        {label: spans(marked) for label, marked in (bands or {}).items()},
    )


def round_ticks(highest: float, least_step: float = 0) -> list[float]:
    """From zero to `highest` or just past it, in at most six equal steps of 1, 2 or 5 times a power of ten."""
    needed = max((highest or 1) / 6, least_step)
    power = 10.0 ** math.floor(math.log10(needed))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= needed)
    return [index * step for index in range(max(math.ceil(highest / step), 1) + 1)]
