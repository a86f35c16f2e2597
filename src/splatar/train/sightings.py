"""What the frames show of the body's surface: how clearly, in what colours, and with how much detail."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.avatar.correctives import Correctives
from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.formats.motion import Motion, Pose
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import CameraPath, transform
from splatar.geometry.meshes import vertex_normals
from splatar.render.triangles import rasterize_triangles
from splatar.train.filters import blurred, dilated
from splatar.train.targets import Target

_HIDDEN_BEYOND = 0.008  # metres behind the nearest surface
_GRAZING, _SQUARE = 0.15, 0.6  # cosines between which a view of the surface becomes useful
_SHUTTER = 1 / 60  # seconds, as phones use indoors
_TOLERABLE_BLUR = 4.0  # pixels
_COLOR_VIEWS = 40
_OCCLUDED_DEPTH = 0.04  # metres: a hole in the mask this far inside the body's outline is something in front of it


def squareness(facing: Tensor) -> Tensor:
    """From 0 to 1. Colours seen at a grazing angle are smeared, and tinged by the background."""
    return ((facing - _GRAZING) / (_SQUARE - _GRAZING)).clamp(0, 1)


@dataclass(frozen=True)
class Sighting:
    target: Target  # with `occluded` filled in
    posed: Tensor  # (V, 3) world metres
    clarity: Tensor  # (V,) 0 where hidden, grazed or on the mask's edge; at most 1
    detail: Tensor  # (V,) the local contrast of the finest detail

    @staticmethod
    def of(body: BodyModel, pose: Pose, target: Target, correctives: Correctives | None = None) -> "Sighting":
        """It is worked out on the body's device, and kept on the CPU."""
        pose, camera, photo = to_device((pose, target.camera, target.pixels), body.template.device)
        moves = correctives.at(pose)[:, :3] if correctives else 0
        posed = body.posed(body.template + moves, body.joints, pose)
        depth = rasterize_triangles(posed, body.faces, camera.viewmat, camera.K, camera.width, camera.height).depth
        column, row = camera.project(posed).floor().long().T
        x, y = column.clamp(0, camera.width - 1), row.clamp(0, camera.height - 1)
        distances = transform(camera.viewmat, posed)[:, 2]
        unhidden = distances < depth[y, x] + torch.where(interior(body), 0.002, _HIDDEN_BEYOND)
        facing = (vertex_normals(posed, body.faces) * F.normalize(camera.position - posed, dim=-1)).sum(-1)
        mask = photo[..., 3].contiguous()
        core = ~dilated(mask <= 240, 1)
        clarity = squareness(facing) * (unhidden & core[y, x] & (x == column) & (y == row))

        grey = (photo[..., 0] * 0.299).add_(photo[..., 1], alpha=0.587).add_(photo[..., 2], alpha=0.114).round_()
        fine = blurred(grey, (1, 4, 6, 4, 1)).round_().sub_(grey).abs_()
        detail = blurred(fine.mul_(core), (1,) * 9)[y, x] / 255
        pixel = float(distances.median() / camera.K[0, 0])
        occluded = _occluded(depth < torch.inf, mask, _OCCLUDED_DEPTH / pixel)
        return Sighting(replace(target, occluded=occluded), posed.cpu(), clarity.cpu(), detail.cpu())

    def add_colors(self, totals: Tensor, binding: Binding, weights: Tensor) -> None:
        """Add to (N, 4) `totals` the colour at each splat times its weight, and that weight, given (V,) `weights`."""
        target, values = to_device((self.target, torch.cat([self.posed, weights[:, None]], 1)), totals.device)
        camera, points = target.camera, binding.blend(values)
        shown = points[:, 3].nonzero()[:, 0]
        points = points.index_select(0, shown)
        grid = 2 * camera.project(points[:, :3]) / points.new_tensor([camera.width, camera.height]) - 1
        image = target.pixels.permute(2, 0, 1)[None] / 255
        samples = F.grid_sample(image, grid[None, None], align_corners=False)[0, :, 0]
        totals.index_add_(0, shown, (samples * (points[:, 3] * samples[3] ** 4)).T.contiguous())


@dataclass(frozen=True)
class Survey:
    """All T views' sightings."""

    sightings: list[Sighting]
    stillness: Tensor  # (T, V)
    trust: Tensor  # (V,) the clarity of the three clearest
    device: torch.device  # where training will run; the survey itself is on the CPU
    correctives: Correctives | None  # how an earlier phase found the surface to move with the pose

    @staticmethod
    def of(
        body: BodyModel,
        stillness: Tensor,
        poses: Pose,
        targets: list[Target],
        device: torch.device,
        correctives: Correctives | None = None,
    ) -> "Survey":
        body, moving = to_device((body, correctives), device)
        sightings = [Sighting.of(body, poses[row], target, moving) for row, target in enumerate(targets)]
        clearest = torch.stack([sighting.clarity for sighting in sightings]).topk(min(3, len(sightings)), dim=0)
        return Survey(sightings, stillness, clearest.values.mean(0), device, correctives)

    @property
    def filmed(self) -> Tensor:
        return self.trust > 0.1

    def metres_per_pixel(self) -> float:
        """At the person, in the nearer views."""
        shares, sizes = F.normalize(self.trust + 1e-6, p=1, dim=0), []
        for sighting in self.sightings:
            camera = sighting.target.camera
            sizes.append((shares @ sighting.posed - camera.position).norm() / camera.K[0, 0])
        return float(torch.stack(sizes).quantile(0.25))

    def detail(self) -> Tensor:
        """(V,)."""
        clarity, detail = (
            torch.stack([getattr(one, name) for one in self.sightings]) for name in ("clarity", "detail")
        )
        return (detail * clarity).sum(0) / clarity.sum(0).clamp(min=0.5)

    def colors(self, binding: Binding) -> Tensor:
        """(N, 4) weighted sums of the splats' colours, and of the weights."""
        binding, totals = to_device(binding, self.device), torch.zeros(len(binding.corners), 4, device=self.device)
        for row in range(0, len(self.sightings), -(-len(self.sightings) // _COLOR_VIEWS)):
            self.sightings[row].add_colors(totals, binding, (self.sightings[row].clarity * self.stillness[row]) ** 2)
        return totals.cpu()


def stillness(
    body: BodyModel, motion: Motion, cameras: CameraPath, tracks: list[list[int]], views: list[int]
) -> Tensor:
    """(T, V) for the `views`: from 1 down to 0, as a vertex's speed between the views either side blurs it.

    Those come from its own camera's track of usable views.
    """

    @lru_cache(maxsize=4)
    def pixels(view: int) -> Tensor:
        return cameras[view].project(body.posed(body.template, body.joints, motion.poses[view]))

    weights = []
    for view in views:
        usable = next(track for track in tracks if view in track)
        place = usable.index(view)
        before, after = usable[max(place - 1, 0)], usable[min(place + 1, len(usable) - 1)]
        seconds = (motion.frames[after] - motion.frames[before]).clamp(min=1) / motion.fps
        blur = (pixels(after) - pixels(before)).norm(dim=-1) * _SHUTTER / seconds
        weights.append(1 / (1 + (blur / _TOLERABLE_BLUR) ** 2))
    return torch.stack(weights)


def _occluded(body: Tensor, mask: Tensor, depth: float) -> Tensor:
    """Flat indices of the pixels where something hides the person, given where the (H, W) `body` should be."""
    # Distances cost more than all the rest, so they are taken only round holes that a square of body surrounds.
    suspects = ((mask < 128) & ~dilated(~body, int(depth / math.sqrt(2)))).nonzero().cpu()
    hidden = torch.zeros(mask.shape, dtype=torch.bool)
    if len(suspects):
        margin = int(2 * depth) + 1
        (top, left), (bottom, right) = (suspects.amin(0) - margin).clamp(min=0), suspects.amax(0) + margin + 1
        box = np.s_[int(top) : int(bottom), int(left) : int(right)]
        holes, soft, outside = to_device((mask[box] < 128, dilated(mask < 250, 2)[box], ~body[box]), "cpu")
        holes &= ~_within(outside, depth)
        hidden[box] = _within(holes, 2 * depth) & soft
    return hidden.flatten().nonzero()[:, 0]


def _within(marked: Tensor, distance: float) -> Tensor:
    return torch.from_numpy(distance_transform_edt(~marked.numpy()) <= distance) if marked.any() else marked
