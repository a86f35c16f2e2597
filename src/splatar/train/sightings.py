"""What the frames show of the body's surface: how clearly, in what colours, and with how much detail."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.formats.motion import Motion, Pose
from splatar.geometry.cameras import CameraPath, transform
from splatar.geometry.meshes import vertex_normals
from splatar.render.triangles import rasterize_triangles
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
    def of(body: BodyModel, pose: Pose, target: Target) -> "Sighting":
        posed, camera = body.posed(body.template, body.joints, pose), target.camera
        depth = rasterize_triangles(posed, body.faces, camera.viewmat, camera.K, camera.width, camera.height).depth
        pixels, distances = camera.project(posed).floor().long(), transform(camera.viewmat, posed)[:, 2]
        limits = torch.tensor([camera.width - 1, camera.height - 1])
        x, y = pixels.clamp(0 * limits, limits).T
        unhidden = distances < depth[y, x] + torch.where(interior(body), 0.002, _HIDDEN_BEYOND)
        facing = (vertex_normals(posed, body.faces) * F.normalize(camera.position - posed, dim=-1)).sum(-1)
        photo = target.pixels.numpy()
        core = cv2.erode(cv2.extractChannel(photo, 3), np.ones((3, 3))) > 240
        clarity = (
            squareness(facing) * unhidden * ((pixels >= 0) & (pixels <= limits)).all(1) * torch.from_numpy(core)[y, x]
        )

        fine = cv2.absdiff(grey := cv2.cvtColor(photo, cv2.COLOR_RGBA2GRAY), cv2.GaussianBlur(grey, (5, 5), 0))
        detail = torch.from_numpy(cv2.blur((fine * core).astype(np.float32), (9, 9)))[y, x] / 255
        pixel = float(distances.median() / camera.K[0, 0])
        occluded = _occluded(depth.isfinite().numpy(), photo[..., 3], _OCCLUDED_DEPTH / pixel)
        return Sighting(replace(target, occluded=torch.from_numpy(occluded)), posed, clarity, detail)

    def colors(self, binding: Binding, weights: Tensor) -> Tensor:
        """(N, 4): the colour at each splat times its weight, and that weight, given (V,) `weights`."""
        camera = self.target.camera
        points = binding.blend(torch.cat([self.posed, weights[:, None]], 1))
        shown = points[:, 3].nonzero()[:, 0]
        grid = 2 * camera.project(points[shown, :3]) / torch.tensor([camera.width, camera.height]) - 1
        image = self.target.pixels.permute(2, 0, 1)[None] / 255
        samples = F.grid_sample(image, grid[None, None], align_corners=False)[0, :, 0].T
        return torch.zeros_like(points).index_copy_(0, shown, samples * points[shown, 3:] * samples[:, 3:] ** 4)


@dataclass(frozen=True)
class Survey:
    """All T views' sightings."""

    sightings: list[Sighting]
    stillness: Tensor  # (T, V)
    trust: Tensor  # (V,) the clarity of the three clearest
    device: torch.device  # where training will run; the survey itself is on the CPU

    @staticmethod
    def of(body: BodyModel, stillness: Tensor, poses: Pose, targets: list[Target], device: torch.device) -> "Survey":
        sightings = [Sighting.of(body, poses[row], target) for row, target in enumerate(targets)]
        clearest = torch.stack([sighting.clarity for sighting in sightings]).topk(min(3, len(sightings)), dim=0)
        return Survey(sightings, stillness, clearest.values.mean(0), device)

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
        totals = torch.zeros(len(binding.corners), 4)
        for row in range(0, len(self.sightings), -(-len(self.sightings) // _COLOR_VIEWS)):
            totals += self.sightings[row].colors(binding, (self.sightings[row].clarity * self.stillness[row]) ** 2)
        return totals


def stillness(body: BodyModel, motion: Motion, cameras: CameraPath, usable: list[int], views: list[int]) -> Tensor:
    """(T, V) for the `views`: from 1 down to 0, as a vertex's speed between the `usable` views either side blurs it."""

    def pixels(view: int) -> Tensor:
        return cameras[view].project(body.posed(body.template, body.joints, motion.poses[view]))

    weights = []
    for place in np.searchsorted(usable, views):
        before, after = usable[max(place - 1, 0)], usable[min(place + 1, len(usable) - 1)]
        seconds = (motion.frames[after] - motion.frames[before]).clamp(min=1) / motion.fps
        blur = (pixels(after) - pixels(before)).norm(dim=-1) * _SHUTTER / seconds
        weights.append(1 / (1 + (blur / _TOLERABLE_BLUR) ** 2))
    return torch.stack(weights)


def _occluded(body: np.ndarray, mask: np.ndarray, depth: float) -> np.ndarray:
    """Flat indices of the pixels where something hides the person, given where the (H, W) `body` should be."""
    deep = cv2.distanceTransform(body.view(np.uint8), cv2.DIST_L2, 3) > depth
    holes = deep & (mask < 128)
    if not holes.any():
        return np.empty(0, np.int64)
    near = cv2.distanceTransform((~holes).view(np.uint8), cv2.DIST_L2, 3) < 2 * depth
    return np.flatnonzero(near & cv2.dilate((mask < 250).view(np.uint8), np.ones((5, 5))).view(bool))
