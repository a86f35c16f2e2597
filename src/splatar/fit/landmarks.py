"""Errors between the figure's landmarks and the detected ones."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.fit.evidence import Evidence
from splatar.fit.figure import Errors, Figure, PosedFigure
from splatar.formats.landmarks import BODY_LANDMARKS, FACE_68, LANDMARK_GROUPS
from splatar.geometry.cameras import CameraPath
from splatar.geometry.meshes import spread_out

_PIXEL_NOISE = 0.7  # no landmark is better than this, however small the person
# Metres by which each kind of body landmark usually misses. The rest are the face's and hands' coarse copies.
_BODY_NOISE = {"shoulder": 0.015, "elbow": 0.015, "wrist": 0.015, "hip": 0.025, "knee": 0.018, "ankle": 0.018}
_OTHER_BODY_NOISE = 0.025
_FACE_OVAL = (
    *(10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377),
    *(152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109),
)
_IRIS_CENTRES = (468, 473)


@dataclass(frozen=True)
class LandmarkSet:
    """Landmarks whose first guesses share an origin and a unit."""

    indices: Tensor  # (R,) into `LANDMARK_NAMES`
    noise: Tensor  # (R,) metres across the image
    depth_noise: float  # metres
    depth_stride: int = 1  # neighbours' depths repeat each other

    def loosened(self, across: float, depth: float) -> "LandmarkSet":
        """With these factors on the noise."""
        return replace(self, noise=across * self.noise, depth_noise=depth * self.depth_noise)

    def errors(self, posed: PosedFigure, evidence: Evidence, tolerance: float) -> list[Errors]:
        """Image and depth errors; those beyond about `tolerance` standard deviations count less."""
        anchors = posed.landmarks(self.indices, evidence.cameras)
        positions = posed.locate(anchors)
        anchors, confidence = anchors.expand(len(positions), -1), evidence.confidence[:, self.indices]
        misses, local = evidence.misses(positions, evidence.points[:, self.indices])
        variance = (self.noise / evidence.metres_per_pixel(local)) ** 2 + _PIXEL_NOISE**2
        weights = confidence / variance * cauchy(misses.square().sum(-1) / variance, tolerance)
        errors = [
            image_errors(anchors, positions, axis.expand_as(misses), misses @ axis, evidence.cameras).weighted(weights)
            for axis in torch.eye(2, device=misses.device)
        ]

        # Guessed depths are measured along the ray to the group, from an unknown origin and in an unknown unit.
        guesses = evidence.guesses[:, self.indices]
        confidence = confidence * guesses.flatten(1).any(1, keepdim=True)
        shares = F.normalize(confidence, p=1, dim=1)[..., None]
        ray = F.normalize((shares * local).sum(1, keepdim=True), dim=-1)
        local, guesses = (values - (shares * values).sum(1, keepdim=True) for values in (local, guesses))
        spans = [(shares * values[..., :2].square()).sum((1, 2)) + 1e-12 for values in (local, guesses)]
        depths = (local * ray).sum(-1) - guesses[..., 2] * (spans[0] / spans[1]).sqrt()[:, None]
        weights = confidence / self.depth_noise**2 * cauchy((depths / self.depth_noise) ** 2, tolerance)
        some = slice(None, None, self.depth_stride)
        gradients = evidence.cameras.to_world(ray).expand_as(positions)
        depth = Errors(anchors[:, some], positions[:, some], gradients[:, some], depths[:, some], 0 * depths[:, some])
        return [*errors, replace(depth.weighted(weights[:, some]), ignored=F.normalize(weights[:, some].sqrt(), dim=1))]


def cauchy(squares: Tensor, tolerance: float) -> Tensor:
    """The weights that turn least squares into Cauchy's robust loss."""
    return 1 / (1 + squares / tolerance**2)


def image_errors(anchors: Tensor, positions: Tensor, directions: Tensor, values: Tensor, cameras: CameraPath) -> Errors:
    """Errors that grow by one for each pixel that (T, R, 3) world points move along (T, R, 2) image `directions`."""
    local = cameras.to_camera(positions)
    depths = local[..., 2:].clamp(min=0.05)
    slopes = directions * cameras.K.diagonal(dim1=1, dim2=2)[:, None, :2]
    zoom = (slopes * local[..., :2] / depths).sum(-1, keepdim=True)
    return Errors(anchors, positions, cameras.to_world(torch.cat([slopes, -zoom], -1) / depths), values, zoom[..., 0])


def group_indices(group: str) -> Tensor:
    return torch.arange(LANDMARK_GROUPS[group].start, LANDMARK_GROUPS[group].stop)


def face_set(whole_body: bool = False) -> LandmarkSet:
    """All of the face, for its shape and expression."""
    indices = group_indices("face")
    noise = torch.full((len(indices),), 0.002)
    noise[list(_FACE_OVAL)] = 0.006  # these slide over the skin as the head turns
    noise[list(_IRIS_CENTRES)] = 0.0007
    if whole_body:  # These few count for as much as MediaPipe's many, which repeat each other.
        indices, noise = indices[list(FACE_68)], 0.6 * noise[list(FACE_68)]
    return LandmarkSet(indices, noise, depth_noise=0.008, depth_stride=3)


def body_sets(figure: Figure) -> list[LandmarkSet]:
    """The body, both hands, and enough of the face to place the head."""
    noise = [_BODY_NOISE.get(name.rpartition("_")[2], _OTHER_BODY_NOISE) for name in BODY_LANDMARKS]
    face = face_set(figure.body.landmarks.whole_body)
    sparse = spread_out(figure.points[figure.first_landmark + face.indices], 0.03)
    return [
        LandmarkSet(group_indices("body"), torch.tensor(noise), depth_noise=0.12),
        *(LandmarkSet(group_indices(hand), torch.full((21,), 0.005), 0.015) for hand in ("left_hand", "right_hand")),
        LandmarkSet(face.indices[sparse], 2 * face.noise[sparse], depth_noise=0.012),
    ]
