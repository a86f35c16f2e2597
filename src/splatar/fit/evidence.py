"""What the fit is given about each view."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.capture.footage import Footage
from splatar.formats.skeleton import JOINT_COUNT
from splatar.geometry.cameras import CameraPath, project
from splatar.geometry.moments import Moments
from splatar.perceive.agreement import turned_round

OUTLINE_POINTS = 320
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Evidence:
    """T views, in order of time. Those of one time share a pose."""

    views: Tensor  # (T,) indices into the capture's views
    times: Tensor  # (T,) seconds
    points: Tensor  # (T, L, 2) pixels
    confidence: Tensor  # (T, L), zero in views that are not valid
    guesses: Tensor  # (T, L, 3), as in `Observations`
    outline: Tensor  # (T, M, 2) pixels on the mask's edge
    outward: Tensor  # (T, M, 2) unit normals there, zero where there is no point
    cameras: CameraPath
    device: torch.device = _CPU  # where errors against it are linearised; its own tensors stay on the CPU
    # (T, 168 + E) a pose's values by a regressor, with the root's turn in camera space, and the precision of each
    expected: Tensor | None = None
    trust: Tensor | None = None
    rig_cameras: Tensor | None = None  # (T,) which of a rig's cameras took each view; None if there is only one

    @staticmethod
    def gather(
        footage: Footage,
        cameras: CameraPath,
        views: list[int],
        *,
        outlines: bool | np.ndarray = True,
        device: torch.device = _CPU,
    ) -> "Evidence":
        """`outlines` says whether to trace the masks, for all views or for each."""
        seen = footage.observations.select(views)
        edges = torch.zeros(len(views), OUTLINE_POINTS, 4)
        for row in np.flatnonzero(seen.valid & outlines):
            edges[row] = torch.from_numpy(trace_outline(footage.mask(views[row])[footage.unhidden(views[row])]))
        points, confidence = (
            torch.from_numpy(seen.points).float(),
            torch.from_numpy(seen.confidence * seen.valid[:, None]).float(),
        )
        evidence = Evidence(
            torch.tensor(views),
            torch.tensor([footage.capture.views[view].frame / footage.capture.fps for view in views]),
            points,
            confidence,
            torch.from_numpy(seen.guesses).float(),
            edges[..., :2],
            edges[..., 2:],
            cameras.select(views),
            device,
        )
        if len(names := list(footage.capture.by_camera())) == 1:
            return evidence
        confidence[turned_round(evidence.guesses, confidence, evidence.cameras, evidence.moments)] = 0
        numbers = [names.index(footage.capture.views[view].camera) for view in views]
        return replace(evidence, rig_cameras=torch.tensor(numbers))

    @property
    def from_rig(self) -> bool:
        return self.rig_cameras is not None

    @property
    def placed(self) -> Tensor:
        """(T,) whether the pelvis's place in the world is expected."""
        return (
            torch.zeros_like(self.views, dtype=torch.bool) if self.trust is None else self.trust[:, 3 * JOINT_COUNT] > 0
        )

    @property
    def shows_size(self) -> bool:
        """Whether it tells a small person from a distant one."""
        return self.from_rig or bool(self.placed.any())

    @property
    def moments(self) -> Moments:
        return Moments.of(self.times)

    def by_camera(self) -> list[Tensor]:
        """The rows of each camera."""
        numbers = torch.zeros_like(self.views) if self.rig_cameras is None else self.rig_cameras
        return [(numbers == number).nonzero()[:, 0] for number in numbers.unique()]

    def select(self, rows: slice | Tensor) -> "Evidence":
        tensors: dict[str, Any] = {
            name: values[rows] for name, values in vars(self).items() if isinstance(values, Tensor)
        }
        return replace(self, cameras=self.cameras.select(rows), **tensors)

    def guessed(self, landmarks: Tensor) -> bool:
        """Whether the detector gives these landmarks first guesses in 3D."""
        return bool(self.guesses[:, landmarks].any())

    def misses(self, positions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """For (T, R, 3) world points: (T, R, 2) pixels from `targets` to them, and the points in camera space."""
        local = self.cameras.to_camera(positions)
        return project(local, self.cameras.K) - targets, local

    def metres_per_pixel(self, local: Tensor) -> Tensor:
        """(T, R) at (T, R, 3) camera-space points."""
        return local[..., 2].clamp(min=0.05) / self.cameras.K[:, :1, 0]

    def sideways(self, local: Tensor, pixels: Tensor) -> Tensor:
        """The (T, R, 3) world displacement that moves camera-space points by (T, R, 2) `pixels` at their own depth."""
        return self.cameras.to_world(F.pad(pixels * self.metres_per_pixel(local)[..., None], (0, 1)))


def trace_outline(mask: np.ndarray) -> np.ndarray:
    """(M, 4): evenly spaced points where a soft mask is one half, with their outward normals.

    Where the frame cuts the person off there is no outline, and the normal is zero.
    """
    left, top, width, height = cv2.boundingRect(mask)
    left, top = max(left - 4, 0), max(top - 4, 0)
    crop = mask[top : top + height + 8, left : left + width + 8]
    contours = cv2.findContours((crop > 127).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    if not contours:
        return np.zeros((OUTLINE_POINTS, 4), np.float32)
    pixels = np.concatenate(contours)[:, 0]
    pixels = pixels[np.linspace(0, len(pixels), OUTLINE_POINTS, endpoint=False).astype(int)]

    # The blurred mask and its slope, at those pixels only.
    steps = np.arange(-4, 5)
    x, y = (np.clip(pixels[:, axis, None] + steps, 0, crop.shape[1 - axis] - 1) for axis in (0, 1))
    patches = crop[y[:, :, None], x[:, None, :]] / 255
    blur = cv2.getGaussianKernel(len(steps), 1.5)[:, 0]
    slope = steps * blur / (steps**2 @ blur)
    level, inward = blur @ patches @ blur, np.stack([blur @ patches @ slope, slope @ patches @ blur], -1)
    steepness = np.linalg.norm(inward, axis=-1, keepdims=True) + 1e-9
    outward = -inward / steepness
    pixels = pixels + np.array([left, top])
    points = pixels + 0.5 + outward * np.clip((level[:, None] - 0.5) / steepness, -1, 1)
    real = (steepness[:, 0] > 0.05) & (pixels > 1).all(1) & (pixels < np.array(mask.shape[::-1]) - 2).all(1)
    return np.concatenate([points, outward * real[:, None]], -1).astype(np.float32)
