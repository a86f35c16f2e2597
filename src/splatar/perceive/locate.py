"""Where the camera is in a frame that COLMAP did not see: the key frames' points are tracked into it.

The model stays as it is, so a held-out frame adds nothing to it.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import pycolmap

_WINDOW, _LEVELS = (15, 15), 4
_MOST_POINTS = 500
_ROUND_TRIP = 0.7  # pixels by which tracking there and back may miss
_MAX_ERROR = 2.0  # pixels
_MIN_INLIERS = 20


@dataclass(frozen=True)
class KeyFrame:
    grey: np.ndarray  # (H, W) uint8
    pixels: np.ndarray  # (P, 2), with centres at +0.5
    points: np.ndarray  # (P, 3) in the model's world

    @staticmethod
    def of(model: pycolmap.Reconstruction, image: pycolmap.Image, grey: np.ndarray) -> "KeyFrame":
        every = image.get_observation_points2D()
        seen = sorted(every, key=lambda one: -model.points3D[one.point3D_id].track.length())[:_MOST_POINTS]
        points = [model.points3D[one.point3D_id].xyz for one in seen]
        return KeyFrame(grey, np.reshape([one.xy for one in seen], (-1, 2)), np.reshape(points, (-1, 3)))

    def tracked_into(self, grey: np.ndarray, projection: np.ndarray) -> np.ndarray:
        """(Q, 5): pixels in `grey` and their points. `projection` is a (3, 4) guess of its camera."""
        guess = self.points @ projection[:, :3].T + projection[:, 3]
        ahead = guess[:, 2] > 0
        if ahead.sum() < _MIN_INLIERS:
            return np.empty((0, 5))
        own, guess = self.pixels[ahead] - 0.5, guess[ahead, :2] / guess[ahead, 2:] - 0.5
        # Warping takes out the change of scale and slant, which the tracker cannot follow.
        warp = cv2.findHomography(own, guess)[0]
        if warp is None:
            return np.empty((0, 5))
        warped = cv2.warpPerspective(self.grey, warp, grey.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        start = cv2.perspectiveTransform(own[None], warp)[0].astype(np.float32)
        there, found = _track(warped, grey, start, guess.astype(np.float32))
        back, returned = _track(grey, warped, there, start)
        kept = found & returned & (np.linalg.norm(back - start, axis=1) < _ROUND_TRIP)
        return np.column_stack([there + 0.5, self.points[ahead]])[kept]


def _track(
    before: np.ndarray, after: np.ndarray, start: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, start, guess.copy(), winSize=_WINDOW, maxLevel=_LEVELS, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    return ends, found.ravel() > 0


def locate(
    grey: np.ndarray, clear: np.ndarray, keys: list[KeyFrame], lens: pycolmap.Camera, guess: np.ndarray
) -> np.ndarray | None:
    """The (3, 4) view matrix of a frame whose background is where `clear`, or None. `guess` is a neighbour's."""
    estimation = pycolmap.AbsolutePoseEstimationOptions()
    estimation.ransac.max_error, estimation.ransac.random_seed = _MAX_ERROR, 0
    for _ in range(2):  # the second time, from a good guess
        matches = np.concatenate([key.tracked_into(grey, lens.calibration_matrix() @ guess) for key in keys])
        matches = matches[((matches[:, :2] >= 0) & (matches[:, :2] < clear.shape[::-1])).all(1)]
        matches = matches[clear[matches[:, 1].astype(int), matches[:, 0].astype(int)]]
        if len(matches) < _MIN_INLIERS:
            return None
        found = pycolmap.estimate_and_refine_absolute_pose(matches[:, :2], matches[:, 2:], lens, estimation)
        if found is None or found["num_inliers"] < max(_MIN_INLIERS, len(matches) / 3):
            return None
        guess = found["cam_from_world"].matrix()
    return guess
