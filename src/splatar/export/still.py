"""The avatar in one pose, as the plain Gaussians that every splat viewer draws."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.file import StoredSplats
from splatar.avatar.model import Avatar
from splatar.avatar.surface import SurfaceFrames
from splatar.body.model import BodyModel
from splatar.formats.motion import Pose
from splatar.formats.ply import Gaussians, plain_harmonics
from splatar.geometry.cameras import look_at
from splatar.scene.harmonics import basis

_VIEWS = 64
_HIGHEST = 0.9  # the sine of the steepest view's elevation
_FAR = 100.0  # metres: from here all vertices are seen in one direction
_RIDGE = 3e-2  # keeps the colours calm in directions that the fit gives no weight


def still_gaussians(avatar: Avatar, pose: Pose, shapes: Mapping[str, float], degree: int) -> Gaussians:
    """The splats, with the view-dependent shading, if there is any, as spherical harmonics up to `degree`."""
    placed, degree = avatar.all_splats(pose, shapes), degree if avatar.shading.any() else 0
    gains = avatar.binding.blend(shading_harmonics(avatar, avatar.posed_mesh(pose, shapes), degree))
    colors = gains[:, :, None] * placed.colors[:, None]
    harmonics = torch.cat([plain_harmonics(colors[:, 0]), colors[:, 1:]], 1)
    rows = torch.cat([placed.means, placed.opacities[:, None], placed.colors, placed.axes.flatten(1)], 1)
    principal = StoredSplats.of(rows)
    parts = placed.means, principal.quats, principal.scales, placed.opacities.clamp(0, 1), harmonics
    # Other viewers draw splats from behind too. A skirt then needs no lining, and the lining would show through it.
    kept = ~_lining(avatar.body)[avatar.binding.corners[:, 0]]
    return Gaussians(*(part[kept] for part in parts))


def shading_harmonics(avatar: Avatar, posed: Tensor, degree: int) -> Tensor:
    """(V, (degree + 1)²) factors on the colours of the (V, 3) `posed` mesh, for upright cameras all round it.

    The first is the mean factor, so that a viewer without harmonics is right on average. The others are the
    coefficients of what remains, by least squares. A view counts as far as it is level and faces the vertex.
    """
    frames, centre = SurfaceFrames.of(avatar.body.template, avatar.body.faces), posed.mean(0)
    eyes = _spiral()
    columns = []
    for eye in eyes:
        _, facing, terms = frames.measure(posed, look_at(centre + _FAR * eye, centre))
        weight = (facing[:, 0].clamp(min=0) + 1e-3) * (1 - eye[1] ** 2) ** 2
        columns.append(((terms * avatar.shading).sum(1).exp(), weight))
    gains, weights = (torch.stack(values, 1) for values in zip(*columns, strict=True))
    weights = F.normalize(weights, p=1)
    mean = (weights * gains).sum(1, keepdim=True)
    values = basis(-eyes, (degree + 1) ** 2)[:, 1:]
    count = values.shape[1]
    normal = (weights @ (values[:, :, None] * values[:, None]).flatten(1)).view(len(posed), count, count)
    rest = torch.linalg.solve(normal + _RIDGE / (4 * math.pi) * torch.eye(count), (weights * (gains - mean)) @ values)
    return torch.cat([mean, rest], 1)


def _lining(body: BodyModel) -> Tensor:
    """(V,) the hidden vertices among those that a skirt added to the body."""
    if "skirt" not in body.regions:
        return torch.zeros(len(body.template), dtype=torch.bool)
    return body.regions["under_skirt"] & (body.regions["skirt"].cumsum(0) > 0)


def _spiral() -> Tensor:
    """(_VIEWS, 3) evenly spread unit directions."""
    steps = torch.arange(_VIEWS) + 0.5
    heights, angles = _HIGHEST * (2 * steps / _VIEWS - 1), steps * math.pi * (3 - math.sqrt(5))
    radii = (1 - heights**2).sqrt()
    return torch.stack([radii * angles.sin(), heights, radii * angles.cos()], 1)
