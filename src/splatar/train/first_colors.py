"""The colours that training starts from: the frames projected onto the body, and a guess for the rest."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from scipy.sparse.linalg import spsolve
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.body.model import BodyModel
from splatar.fit.outline import interior
from splatar.formats.motion import Pose
from splatar.geometry.cameras import transform
from splatar.geometry.meshes import adjacency, vertex_normals
from splatar.render.triangles import rasterize_triangles
from splatar.train.targets import Target

_HIDDEN_BEYOND = 0.008  # metres behind the nearest surface
# What a closed mouth or eye hides, under a light in which the face's brightest channel is 0.75.
_INTERIOR_COLORS = {
    "mouth_cavity": (0.22, 0.06, 0.06),
    "tongue": (0.48, 0.19, 0.19),
    "teeth": (0.74, 0.70, 0.63),
    "gums": (0.52, 0.24, 0.24),
    "eye_cavity": (0.45, 0.27, 0.24),
    "eyes": (0.62, 0.58, 0.56),
    "iris": (0.16, 0.13, 0.11),
    "pupil": (0.03, 0.03, 0.03),
}


def visibility(body: BodyModel, pose: Pose, target: Target) -> tuple[Tensor, Tensor]:
    """The posed (V, 3) vertices, and (V,) how squarely the target sees each: 0 if hidden, at most 1."""
    posed, camera = body.posed(body.template, body.joints, pose), target.camera
    depth = rasterize_triangles(posed, body.faces, camera.viewmat, camera.K, camera.width, camera.height).depth
    pixels = camera.project(posed).floor().long()
    limits = torch.tensor([camera.width - 1, camera.height - 1])
    x, y = pixels.clamp(0 * limits, limits).T
    unhidden = transform(camera.viewmat, posed)[:, 2] < depth[y, x] + torch.where(interior(body), 0.002, _HIDDEN_BEYOND)
    facing = (vertex_normals(posed, body.faces) * F.normalize(camera.position - posed, dim=-1)).sum(-1)
    return posed, facing.clamp(min=0) * unhidden * ((pixels >= 0) & (pixels <= limits)).all(1)


def first_colors(body: BodyModel, binding: Binding, views: Iterable[tuple[Target, Tensor, Tensor]]) -> Tensor:
    """(N, 3), from targets with their `visibility`."""
    totals = torch.zeros(len(binding.corners), 4)
    for target, posed, seen in views:
        points = binding.blend(torch.cat([posed, seen[:, None]], 1))
        size = torch.tensor([target.camera.width, target.camera.height])
        grid = 2 * target.camera.project(points[:, :3]) / size - 1
        image = torch.from_numpy(target.pixels).permute(2, 0, 1)[None] / 255
        samples = F.grid_sample(image, grid[None, None], align_corners=False)[0, :, 0].T
        totals += samples * (points[:, 3:] * samples[:, 3:]) ** 4
    on_mesh = torch.zeros(len(body.template), 4).index_add_(0, binding.corners[:, 0], totals)
    on_mesh /= binding.corners[:, 0].bincount(minlength=len(on_mesh))[:, None].clamp(min=1)
    guess_weight = 0.03
    return (totals[:, :3] + guess_weight * binding.blend(_filled(body, on_mesh))) / (totals[:, 3:] + guess_weight)


def _filled(body: BodyModel, totals: Tensor) -> Tensor:
    """(V, 3) colours from (V, 4) weighted sums. What was not seen takes after its mirror image, then its surroundings."""
    totals = totals + 0.05 * totals[body.mirror]
    face = totals[body.regions["face"]].sum(0)
    exposure = face[:3].max() / (0.75 * face[3]) if face[3] > 0 else 1
    for region, color in _INTERIOR_COLORS.items():
        totals[body.regions[region]] = F.pad((exposure * torch.tensor(color)).clamp(max=1), (0, 1), value=1.0)
    trust = (totals[:, 3:] / (totals[:, 3:] + 0.1)) ** 2 + 1e-9
    graph = adjacency(body.faces.numpy(), len(totals)).astype(np.float64)
    system = sparse.diags_array(trust[:, 0].double().numpy() + 0.02 * graph.sum(1)) - 0.02 * graph
    colors = trust * (totals[:, :3] + 0.5e-9) / (totals[:, 3:] + 1e-9)
    return torch.from_numpy(spsolve(sparse.csc_array(system), colors.numpy(), permc_spec="MMD_AT_PLUS_A")).float()
