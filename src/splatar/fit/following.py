"""Poses for the views that had no say in a finished figure."""

import numpy as np
import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.fit.evidence import Evidence
from splatar.fit.face import with_expressions
from splatar.fit.figure import Figure
from splatar.fit.freedom import Freedom
from splatar.fit.initial import interpolate_poses, place_body, regressed
from splatar.fit.registration import calibrated, refine_poses, rough_poses, shown_freedom
from splatar.formats.motion import Pose

_CORRECTION_SECONDS = 0.35  # for how long one view's correction says something about the next ones'


def follow(figure: Figure, evidence: Evidence, known: Tensor, known_poses: Pose, freedom: Freedom, steps: int) -> Pose:
    """Poses for all T views, given those of the (T,) `known` ones, which stay as they are, as does the figure."""
    if known.all():
        return known_poses
    poses = interpolate_poses(known_poses, evidence.times[known], evidence.times)
    near = near_gaps(known, evidence)
    seen, pinned, start = evidence.select(near), known[near], poses[near]
    placed = place_body(figure, evidence)[near]
    if regressed(evidence).any():
        start = start.replaced(~pinned, placed[~pinned])
    start.rotations[~pinned, 0], start.translation[~pinned] = placed.rotations[~pinned, 0], placed.translation[~pinned]
    start = with_expressions(figure, seen, start, steps, pinned)
    found = refine_poses(figure, seen, rough_poses(figure, seen, start, freedom, steps, pinned), freedom, steps, pinned)
    return poses.replaced(near, found).replaced(known, known_poses)


def near_gaps(known: Tensor, evidence: Evidence) -> Tensor:
    """The views that are not known, and those of the two times either side of them, which alone bear on them."""
    moments = evidence.moments
    return torch.max_pool1d((~known[moments.firsts]).float()[None], 5, 1, 2)[0].bool()[moments.rows]


def fill_between(body: BodyModel, evidence: Evidence, fitted: Pose, rows: list[int], aligned: Pose) -> Pose:
    """All T poses for a trained avatar's `body`, given the `aligned` ones at the rising `rows`.

    The others take on their neighbours' corrections to the `fitted` poses. Far from those, they are fitted again.
    """
    seen, times = evidence.select(torch.tensor(rows)), evidence.times
    freedom = shown_freedom(body, seen, face=True)
    corrections = freedom.difference(aligned, fitted[rows]).numpy()
    blends = torch.from_numpy(np.stack([np.interp(times, seen.times, column) for column in corrections.T], 1)).float()
    waits = (times[:, None] - seen.times).abs().amin(1)
    pinned = waits < _CORRECTION_SECONDS
    poses = freedom.moved(fitted, blends * (1 - waits / _CORRECTION_SECONDS).exp().clamp(max=1)[:, None])
    if pinned.all():
        return poses
    figure, habits = calibrated(body, seen, aligned), shown_freedom(body, seen).learnt_from(aligned, seen.times)
    near = near_gaps(pinned, evidence)
    return poses.replaced(near, refine_poses(figure, evidence.select(near), poses[near], habits, 4, pinned[near]))
