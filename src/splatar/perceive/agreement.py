"""Whether the cameras of a rig agree on where the person is, and on which way they face."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.errors import SplatarError
from splatar.formats.capture import Capture
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.observations import Observations
from splatar.geometry.cameras import CameraPath
from splatar.geometry.moments import Moments
from splatar.geometry.triangulation import meeting_points, rays

_SURE = 0.3
_WIDEST_MISS = 0.12  # of the spread of a view's landmarks; a right camera's miss is a quarter of this
_CONVENTIONS = (
    "Each matrix must take the world to its camera, with x right, y down and z forward, and the videos must be in step."
)


def turned_round(guesses: Tensor, confidence: Tensor, cameras: CameraPath, moments: Moments) -> Tensor:
    """(T,) the views that have left and right the other way round from most at their moment.

    A detector takes a back for a front, and may do so for as long as it sees nothing else.
    """
    shoulders = guesses[:, [LANDMARK["left_shoulder"]]] - guesses[:, [LANDMARK["right_shoulder"]]]
    leftward, body = F.normalize(cameras.to_world(shoulders)[:, 0], dim=-1), confidence[:, LANDMARK_GROUPS["body"]]
    weights = body.mean(1) + 0.5 * confidence[:, LANDMARK_GROUPS["face"]].mean(1)
    return (leftward * leftward[moments.most_typical(leftward, weights)][moments.rows]).sum(-1) < 0


@dataclass(frozen=True)
class _Sightings:
    """The body's L landmarks in T views."""

    origins: Tensor  # (T, 1, 3)
    directions: Tensor  # (T, L, 3)
    sure: Tensor  # (T, L)
    moments: Moments

    def misses(self, used: Tensor) -> Tensor:
        """(T,) how far each of the `used` views' rays pass from where theirs all meet; NaN if nothing says."""
        weights = (self.sure & used[:, None]).float()
        points, solid = meeting_points(self.origins, self.directions, weights, self.moments.rows)
        towards = F.normalize(points[self.moments.rows] - self.origins, dim=-1)
        shares = F.normalize(weights, p=1, dim=1)[..., None]
        offsets = self.directions - (shares * self.directions).sum(1, keepdim=True)
        spreads = (shares * offsets.square()).sum((1, 2)).sqrt()
        angles = torch.where(
            solid[self.moments.rows] & (weights > 0), (towards - self.directions).norm(dim=-1), torch.nan
        )
        return angles.nanmedian(1).values / spreads


def check_rig(capture: Capture, observations: Observations, cameras: CameraPath) -> None:
    """Refuse cameras that cannot have taken these pictures. Only the training views have a say."""
    moments, body = Moments.of(torch.tensor([view.frame for view in capture.views])), LANDMARK_GROUPS["body"]
    points, confidence, guesses = (
        torch.from_numpy(array).float()
        for array in (observations.points, observations.confidence, observations.guesses)
    )
    seen = _Sightings(*rays(cameras, points[:, body]), confidence[:, body] > _SURE, moments)
    usable = torch.from_numpy(observations.valid) & torch.tensor([not view.held_out for view in capture.views])
    if (moments.summed(usable.int()) < 2).all():
        raise SplatarError("No two cameras show the person at the same time, so their videos cannot be put together.")
    # Left and right are open to doubt where a camera sees the back, so such views are passed over.
    doubtful = turned_round(guesses, confidence, cameras, moments) & ~confidence[:, LANDMARK_GROUPS["face"]].any(1)
    usable &= ~doubtful
    tracks = capture.by_camera()

    def worst(without: str | None) -> float:
        misses = seen.misses(usable.index_fill(0, torch.tensor(tracks.get(without, []), dtype=torch.long), False))  # type: ignore[arg-type]
        medians = torch.stack([misses[rows].nanmedian() for rows in tracks.values()])
        return float(medians.nan_to_num(0).max())

    if worst(None) <= _WIDEST_MISS:
        return
    culprit = min(tracks, key=worst)
    if len(tracks) > 2 and worst(culprit) <= _WIDEST_MISS:
        raise SplatarError(
            f"The camera {culprit!r} does not see the person where the others do; "
            "correct its calibration or its timing, or take its video out."
        )
    raise SplatarError(f"The cameras disagree on where the person is, so the calibration is wrong. {_CONVENTIONS}")
