"""Whether the cameras of a rig agree on where the person is, and on which way they face."""

import math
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

_BODY, _FACE = LANDMARK_GROUPS["body"], LANDMARK_GROUPS["face"]
_SURE = 0.3
# The most by which a camera's median view may differ from the others.
_WIDEST_MISS = 0.08  # of the spread of the body's landmarks: about 4 cm. A right camera's is a quarter of that
_WIDEST_TURN = math.radians(50)
_FEWEST_FACES = 3
_OVERRULE = "To go on all the same, set cameras.check_rig to false."


def turned_round(guesses: Tensor, confidence: Tensor, cameras: CameraPath, moments: Moments) -> Tensor:
    """(T,) the views that have left and right the other way round from most at their moment.

    A detector takes a back for a front, and may do so for as long as it sees nothing else.
    """
    leftward = _leftward(guesses, cameras)
    weights = confidence[:, _BODY].mean(1) + 0.5 * confidence[:, _FACE].mean(1)
    return (leftward * leftward[moments.most_typical(leftward, weights)][moments.rows]).sum(-1) < 0


def check_rig(capture: Capture, observations: Observations, cameras: CameraPath) -> None:
    """Refuse cameras that cannot have taken these pictures. Only the training views have a say."""
    seen, tracks = _Sightings.of(capture, observations, cameras), capture.by_camera()
    usable = torch.from_numpy(observations.valid) & torch.tensor([not view.held_out for view in capture.views])
    if (seen.moments.summed(usable.int()) < 2).all():
        raise SplatarError("No two cameras show the person at the same time, so their videos cannot be put together.")
    if seen.discord(usable, [*tracks.values()]) <= 1:
        return
    without = {
        name: seen.discord(usable.index_fill(0, torch.tensor(rows), False), [*tracks.values()])
        for name, rows in tracks.items()
    }
    culprit, runner_up, *others = sorted(without, key=without.__getitem__)
    if others and without[culprit] <= min(1, without[runner_up] / 2):
        raise SplatarError(
            f"The camera {culprit!r} does not see the person as the others do; "
            "correct its calibration or its timing, see that no two videos have each other's names, or take it out. "
            f"{_OVERRULE}"
        )
    raise SplatarError(
        "The cameras disagree on where the person is. Each video must have its own camera's name and be in step, "
        "and each matrix must take the world to the camera, with x right, y down and z forward. "
        f"{_OVERRULE}"
    )


@dataclass(frozen=True)
class _Sightings:
    """The body's L landmarks in T views."""

    origins: Tensor  # (T, 1, 3)
    directions: Tensor  # (T, L, 3)
    sure: Tensor  # (T, L)
    spreads: Tensor  # (T,) radians: the root mean square from the landmarks' middle
    leftward: Tensor  # (T, 3) in the world; zero if there are no guesses
    faces: Tensor  # (T,) whether one is shown, which leaves no doubt about left and right
    moments: Moments

    @staticmethod
    def of(capture: Capture, seen: Observations, cameras: CameraPath) -> "_Sightings":
        moments = Moments.of(torch.tensor([view.frame for view in capture.views]))
        points, confidence, guesses = (
            torch.from_numpy(one).float() for one in (seen.points, seen.confidence, seen.guesses)
        )
        origins, directions = rays(cameras, points[:, _BODY])
        faces, sure = confidence[:, _FACE].any(1), confidence[:, _BODY] > _SURE
        # A close-up is not held to a finer measure than the whole body, whose unseen part the guesses give.
        flat = guesses[:, _BODY, :2]
        whole = (_spread(flat, torch.ones_like(sure)) / _spread(flat, sure)).nan_to_num(1, 1).clamp(min=1)
        spreads, doubtful = (
            _spread(directions, sure) * whole,
            turned_round(guesses, confidence, cameras, moments) & ~faces,
        )
        return _Sightings(
            origins, directions, sure & ~doubtful[:, None], spreads, _leftward(guesses, cameras), faces, moments
        )

    def discord(self, used: Tensor, tracks: list[list[int]]) -> float:
        """How far the worst camera is from the others in the (T,) `used` views; 1 is the limit."""
        misses, (turns, against) = self.misses(used), self._turns(used)
        scores = [misses[rows].nanmedian() / _WIDEST_MISS for rows in tracks]
        scores += [turns[rows].nanmedian() / _WIDEST_TURN for rows in tracks]
        scores += [2 * against[rows].nanmean() for rows in tracks if against[rows].isfinite().sum() >= _FEWEST_FACES]
        return float(torch.stack(scores).nan_to_num(0).max())

    def misses(self, used: Tensor) -> Tensor:
        """(T,) how far a view's rays pass from where all of its time meet, in spreads; NaN if nothing says."""
        rows, counted = self.moments.rows, self.sure & used[:, None]
        points, solid = meeting_points(self.origins, self.directions, counted.float(), rows)
        angles = (F.normalize(points[rows] - self.origins, dim=-1) - self.directions).norm(dim=-1)
        return angles.masked_fill(~(solid[rows] & counted), torch.nan).nanmedian(1).values / self.spreads

    def _turns(self, used: Tensor) -> tuple[Tensor, Tensor]:
        """(T,) each: the angle of the shoulders' line to the typical view's, and 1 for a face that looks the other way
        from two or more views. NaN if nothing says."""
        moments, used = self.moments, used & self.leftward.any(1)
        own = self.leftward * used[:, None]
        cosines = (own * own[moments.most_typical(own, used.float())][moments.rows]).sum(-1)
        others, counts = moments.summed(own)[moments.rows] - own, moments.summed(used.int())[moments.rows]
        against = ((own * others).sum(-1) < -0.5).float().masked_fill(~(used & self.faces & (counts > 2)), torch.nan)
        return cosines.abs().clamp(max=1).acos().masked_fill(~used, torch.nan), against


def _leftward(guesses: Tensor, cameras: CameraPath) -> Tensor:
    shoulders = guesses[:, [LANDMARK["left_shoulder"]]] - guesses[:, [LANDMARK["right_shoulder"]]]
    return F.normalize(cameras.to_world(shoulders)[:, 0], dim=-1)


def _spread(points: Tensor, counted: Tensor) -> Tensor:
    """(T,) for (T, L, D) points."""
    shares = F.normalize(counted.float(), p=1, dim=1)[..., None]
    return (shares * (points - (shares * points).sum(1, keepdim=True)).square()).sum((1, 2)).sqrt()
