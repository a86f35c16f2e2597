"""The background's Gaussians as they are learnt, with Kerbl et al.'s (2023) densification and pruning."""

import torch
from torch import Tensor

from splatar.geometry.cameras import Camera, transform
from splatar.geometry.rotations import quaternion_matrices
from splatar.scene.model import Scene
from splatar.train.adam import Adam

# Positions move in pixels of a splat's own distance, so that the far background learns as fast as the near.
_RATES = {"shifts": 0.12, "quats": 0.004, "log_scales": 0.015, "logits": 0.04, "base": 0.015, "rest": 0.0005}
_MIN_PULL = 2e-4  # the mean gradient by a splat's place in the image, which spans -1 to 1, at which it multiplies
_SPLIT_WIDTH, _SPLIT_FACTOR = 1.2, 1.6  # wider splats, in pixels, are split in two narrower ones; others are cloned
_MIN_OPACITY = 0.02
_WIDTHS = (0.1, 100.0)  # pixels


class SceneField:
    """`rows` holds a row for each splat: the values that are learnt, and

    - `anchors` (N, 3), the places that `shifts` are from, and `units` (N, 1), the metres of one pixel there;
    - `pulls` (N, 2), the sum of its gradients' lengths and the number of views, since the last densification.
    """

    def __init__(self, rows: dict[str, Tensor]) -> None:
        self.rows = {name: values.detach().requires_grad_(name in _RATES) for name, values in rows.items()}
        self.adam = Adam([([self.rows[name]], rate) for name, rate in _RATES.items()], (0.9, 0.99), 1e-15)

    @staticmethod
    def of(scene: Scene, units: Tensor, degree: int) -> "SceneField":
        return SceneField(
            {
                "anchors": scene.means,
                "units": units[:, None],
                "pulls": units.new_zeros(len(scene), 2),
                "shifts": torch.zeros_like(scene.means),
                "quats": scene.quats,
                "log_scales": (scene.scales / units[:, None]).log(),
                "logits": scene.opacities.logit(),
                "base": scene.harmonics,
                "rest": units.new_zeros(len(scene), (degree + 1) ** 2 - 1, 3),
            }
        )

    def __len__(self) -> int:
        return len(self.rows["anchors"])

    def scene(self, degree: int = 3) -> Scene:
        """With the harmonics up to `degree`, as far as there are any."""
        rows, count = self.rows, min((degree + 1) ** 2 - 1, self.rows["rest"].shape[1])
        return Scene(
            torch.addcmul(rows["anchors"], rows["shifts"], rows["units"]),
            rows["quats"],
            rows["log_scales"].exp() * rows["units"],
            rows["logits"].sigmoid(),
            torch.cat([rows["base"], rows["rest"][:, :count]], 1) if count else rows["base"],
        )

    @torch.no_grad()
    def update(self, rate: Tensor, camera: Camera) -> None:
        """After the backward pass of a loss that is summed over the camera's pixels."""
        gradient = self.rows["shifts"].grad
        assert gradient is not None
        pull = gradient.square().sum(1).sqrt() * (max(camera.width, camera.height) / 2 / camera.width / camera.height)
        self.rows["pulls"] += torch.stack([pull, pull.sign()], 1)
        self.adam.step(rate)
        self.rows["log_scales"].clamp_(*torch.tensor(_WIDTHS).log().tolist())

    @torch.no_grad()
    def densified(self, unwanted: Tensor, count: int, random: torch.Generator) -> "SceneField":
        """Drop faint and (N,) `unwanted` splats. Those that are pulled hardest multiply, up to `count` in all."""
        kept = ((self.rows["logits"].sigmoid() >= _MIN_OPACITY) & ~unwanted).nonzero()[:, 0]
        total, views = self.rows["pulls"][kept].T
        pulls = total / views.clamp(min=1)
        room = min(max(count - len(kept), 0), int((pulls >= _MIN_PULL).sum()))
        parents = pulls.topk(room).indices
        field = self._select(torch.cat([kept, kept[parents]]))
        rows, pairs = field.rows, torch.cat([parents, len(kept) + torch.arange(room, device=kept.device)])

        split = pairs[rows["log_scales"][pairs].exp().amax(1) > _SPLIT_WIDTH].view(2, -1)
        turns = quaternion_matrices(rows["quats"][split[0]])
        steps = torch.randn(split.shape[1], 3, generator=random).to(turns) * rows["log_scales"][split[0]].exp()
        apart = 0.5 * (turns @ steps[..., None])[..., 0]
        rows["shifts"][split] += torch.stack([apart, -apart])
        rows["log_scales"][split] -= torch.tensor(_SPLIT_FACTOR).log().item()
        rows["pulls"].zero_()
        return field

    def _select(self, chosen: Tensor) -> "SceneField":
        field = SceneField({name: values[chosen] for name, values in self.rows.items()})
        moments = self.adam.state_dict()
        field.adam.load_state_dict({name: each[chosen] if each.ndim else each for name, each in moments.items()})
        return field


def pixel_sizes(means: Tensor, cameras: list[Camera]) -> Tensor:
    """(N,) metres: the median width of a pixel at each of the means."""
    sizes = [transform(camera.viewmat, means).norm(dim=1) / camera.K[0, 0] for camera in cameras]
    return torch.stack(sizes).median(0).values
