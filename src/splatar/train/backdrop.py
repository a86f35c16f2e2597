"""The background's training, whose steps alternate with the person's.

It learns only from pixels that are clear of the person. In return it tells the person's training what lies behind them.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.capture.footage import Footage
from splatar.capture.splits import spread
from splatar.fit.upright import moved_to
from splatar.formats.cameras import Cameras
from splatar.formats.images import encode_image
from splatar.formats.motion import Pose
from splatar.formats.supplied import MASKS, supplied
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, CameraPath, transform
from splatar.perceive.plate import build_plate
from splatar.scene.model import CLEARANCE, Scene
from splatar.scene.start import first_scene
from splatar.settings.scene import SceneSettings
from splatar.train.image_loss import image_loss
from splatar.train.recut import recut_mask
from splatar.train.scene_field import SceneField, pixel_sizes
from splatar.train.scene_views import ViewCorrections, background_target, clear_pixels
from splatar.train.targets import Target

_STATIC_SHARE = 0.25  # of the steps: one point of view needs few
_HEAD_START = 0.6  # the exponent by which its steps run ahead of the person's, to be sharp when the masks are cut again
_STEADY_SHARE, _FINAL_RATE = 0.4, 0.05
_GROWTH_SHARE, _GROWTH_ROUNDS, _MIN_ROUND = 0.6, 12, 10  # the last is in steps
_FIRST_SHARE = 0.2  # of the cap, for the first picture's sheet, and for the points
_BATCH = 16  # whole frames that are rendered before threads cut their masks
_HIDING_SHARE = 1 / 8
_START_VIEWS, _PLATE_VIEWS, _CHECK_VIEWS = 10, 24, 12


def _in_threads(work: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, *arguments))


class Backdrop:
    """A step depends only on `state` and its own number. A row is one of the person's training views."""

    def __init__(
        self,
        footage: Footage,
        cameras: Cameras,
        views: list[int],
        pelvis: Tensor,  # (T, 3) where the person is in each of the views
        settings: SceneSettings,
        seed: int,
        device: torch.device,
    ) -> None:
        self.footage, self.views, self.cameras, self.path = footage, views, cameras, CameraPath.of(cameras)
        self.settings, self.seed, self.device, self.pelvis = settings, seed, device, pelvis.to(device)
        self.steps = max(1, round(settings.steps * (_STATIC_SHARE if self.cameras.static else 1)))
        self.degree = 0 if self.cameras.static else settings.harmonics
        self.usable = [row for row, view in enumerate(views) if cameras.views[view].located] or [0]
        self.done = 0
        self.masks: dict[int, Tensor] = {}  # those that were cut again, as PNG files

        targets = _in_threads(self._target, views)
        scene = self._start(targets, torch.tensor(cameras.points).view(-1, 6), pelvis)
        units = pixel_sizes(scene.means, [targets[row].camera for row in spread(self.usable, _CHECK_VIEWS)])
        self.field = SceneField.of(scene.to(device), units.to(device), self.degree)
        self.first_count, self.targets = len(scene), to_device(targets, device)
        self.corrections = ViewCorrections(
            [target.camera for target in self.targets],
            float(units.median().nan_to_num(0) * targets[0].camera.K[0, 0]),
            move_cameras=settings.refine_cameras and cameras.source == "reconstructed",
        )

    def _target(self, view: int) -> Target:
        return background_target(
            self.footage.image(view), self.footage.mask(view), self.path[view], self.settings.max_side
        )

    def _start(self, targets: list[Target], points: Tensor, pelvis: Tensor) -> Scene:
        chosen = [targets[row] for row in spread(self.usable, _PLATE_VIEWS if self.cameras.static else _START_VIEWS)]
        pictures = [
            (each.pixels[..., :3].contiguous().numpy(), clear_pixels(each).numpy(), each.camera) for each in chosen
        ]
        if self.cameras.static:
            plate = build_plate((image, ~clear * np.uint8(255)) for image, clear, _ in pictures)
            pictures = [(plate.image, np.ones_like(plate.seen), chosen[0].camera)]
        budget, area = int(_FIRST_SHARE * self.settings.max_splats), chosen[0].pixels[..., 0].numel()
        scene = first_scene(
            pictures, points[:: 1 + len(points) // budget], pelvis, max(3, int((area / budget) ** 0.5) + 1)
        )
        return scene[torch.tensor(spread(list(range(len(scene))), self.settings.max_splats), dtype=torch.long)]

    def advance(self, share: float) -> None:
        """Take the steps that are due when this share of the person's is done."""
        while self.done < round(self.steps * share**_HEAD_START):
            self._step(self.done)
            self.done += 1

    def _step(self, number: int) -> None:
        epoch, place = divmod(number, len(self.usable))
        row, share = (
            int(np.random.default_rng([self.seed, 2, epoch]).permutation(self.usable)[place]),
            number / self.steps,
        )
        target, values = self.targets[row], self.corrections.state["values"][row].clone().requires_grad_()
        image, alpha = self._draw(self.field.scene(int(2 * share * (self.degree + 1))), row, values)
        behind = torch.from_numpy(np.random.default_rng([self.seed, 3, number]).random(3, np.float32))
        _, d_image, d_alpha = image_loss(image, alpha, target.completed_by(image, alpha), behind.to(self.device))
        for gradient in d_image, d_alpha:
            gradient.flatten(0, 1).index_fill_(0, target.occluded, 0)
        torch.autograd.backward([image, alpha], [d_image, d_alpha])

        rate = alpha.new_full((), _FINAL_RATE ** max(0.0, (share - _STEADY_SHARE) / (1 - _STEADY_SHARE)))
        self.field.update(rate, target.camera)
        assert values.grad is not None
        self.corrections.update(row, values.grad, rate)
        period = max(int(_GROWTH_SHARE * self.steps / _GROWTH_ROUNDS), _MIN_ROUND)
        if (number + 1) % period == 0 and number + period < self.steps:
            count = np.interp(share, [0, _GROWTH_SHARE], [self.first_count, self.settings.max_splats], right=0)
            random = torch.Generator().manual_seed(number)
            self.field = self.field.densified(self._hiding_person(), int(count), random)

    def _draw(self, scene: Scene, row: int, values: Tensor, camera: Camera | None = None) -> tuple[Tensor, Tensor]:
        """As this view shows it: through its corrected camera, with the lens of `camera`, and at its exposure."""
        own = self.corrections.camera(row, values)
        return scene.render(own if camera is None else replace(camera, viewmat=own.viewmat), values[6:].exp())

    @torch.no_grad()
    def _hiding_person(self) -> Tensor:
        """(N,) whether a splat hides the person in more than a few of the views that have it well in front."""
        means = self.field.scene(0).means
        in_front, hiding = (torch.zeros_like(means[:, 0]) for _ in range(2))
        for row in spread(self.usable, _CHECK_VIEWS):
            target = self.targets[row]
            camera, hidden = target.camera, ~clear_pixels(target)
            depths = transform(camera.viewmat, torch.cat([means, self.pelvis[row, None]]))[:, 2]
            x, y = camera.project(means).long().T
            inside = (x >= 0) & (x < camera.width) & (y >= 0) & (y < camera.height) & (depths[:-1] > 0)
            near = inside & (depths[:-1] < depths[-1] - 2 * CLEARANCE)
            in_front += near
            hiding += near & hidden[y.clamp(0, camera.height - 1), x.clamp(0, camera.width - 1)]
        return hiding > _HIDING_SHARE * in_front

    @torch.no_grad()
    def behind(self, row: int, camera: Camera) -> Tensor:
        """The (H, W, 3) background of a view, for any crop or size of its camera."""
        return self._draw(self.field.scene(), row, self.corrections.state["values"][row], camera)[0]

    def photo(self, row: int, camera: Camera) -> Tensor:
        """The (H, W, 3) uint8 frame, for a crop of its camera, on the CPU."""
        view = self.views[row]
        left, top = (self.path.K[view, :2, 2] - camera.K[:2, 2].cpu()).round().long().tolist()
        return torch.from_numpy(self.footage.image(view)[top : top + camera.height, left : left + camera.width].copy())

    @torch.no_grad()
    def sharpen(self, avatar: Avatar, poses: Pose) -> None:
        """Cut the masks again, now that both sides of the outline are known. A user's own are left as they are."""
        if not self.settings.sharpen_masks or supplied(self.footage.frames, MASKS):
            return

        def rendered(row: int) -> list[np.ndarray]:
            camera = to_device(self.path[self.views[row]], self.device)
            renders = self.behind(row, camera), avatar.render(poses[row], camera)[1]
            return [(255 * values.clamp(0, 1)).round().byte().cpu().numpy() for values in renders]

        def recut(row: int, renders: list[np.ndarray]) -> Tensor:
            mask = recut_mask(self.footage.image(self.views[row]), self.footage.mask(self.views[row]), *renders)
            return torch.frombuffer(bytearray(encode_image(mask, ".png")), dtype=torch.uint8)

        for first in range(0, len(self.usable), _BATCH):
            rows = self.usable[first : first + _BATCH]
            self.masks.update(zip(rows, _in_threads(recut, rows, [rendered(row) for row in rows]), strict=True))

    def person_targets(self, targets: list[Target]) -> list[Target]:
        """The person's targets, with the masks that were cut again."""

        def cut_out(row: int, view: int) -> Target:
            if row not in self.masks:
                return targets[row]
            mask = np.asarray(cv2.imdecode(self.masks[row].numpy(), cv2.IMREAD_GRAYSCALE))
            return Target.cut_out(self.footage, view, self.path[view], mask)

        return _in_threads(cut_out, range(len(targets)), self.views)

    @torch.no_grad()
    def scene(self) -> Scene:
        return self.field.scene()[~self._hiding_person()].to("cpu")

    def refined(self, poses: Pose) -> tuple[Pose, Cameras]:
        """The poses and cameras of all the capture's views. Each pose moves with its camera, and keeps its picture."""
        if not self.corrections.move_cameras:
            return poses, self.cameras
        worlds = torch.eye(4).repeat(len(poses), 1, 1)
        for row in self.usable:
            viewmat = self.corrections.camera(row, self.corrections.state["values"][row]).viewmat.cpu()
            worlds[self.views[row]] = viewmat.inverse() @ self.path.viewmats[self.views[row]]
        poses, path = moved_to(worlds, poses, self.path)
        return poses, path.written_into(self.cameras)

    def state(self) -> dict[str, Tensor]:
        groups = {"rows": self.field.rows, "adam": self.field.adam.state_dict(), "views": self.corrections.state}
        state = {f"{group}.{name}": values for group, entries in groups.items() for name, values in entries.items()}
        return state | {f"masks.{row}": mask for row, mask in self.masks.items()} | {"done": torch.tensor(self.done)}

    def restore(self, state: dict[str, Tensor]) -> None:
        def group(name: str) -> dict[str, Tensor]:
            return {key.partition(".")[2]: values for key, values in state.items() if key.startswith(f"{name}.")}

        self.field, self.done = SceneField(to_device(group("rows"), self.device)), int(state["done"])
        self.field.adam.load_state_dict(group("adam"))
        self.corrections.state = to_device(group("views"), self.device)
        self.masks = {int(row): mask for row, mask in group("masks").items()}
