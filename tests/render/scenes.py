"""Random scenes, and comparing a back end with the float64 reference on them."""

from dataclasses import dataclass

import torch

from splatar.formats.tensors import to_device
from splatar.render import rasterize, rasterize_axes

KINDS = ["general", "isotropic", "axes"]


def scene(kind, count=150, channels=3, size=(70, 45), scale=0.05, seed=0):
    """Splats in, around and behind a skewed, off-centre view; some opaque, some transparent."""
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(*shape, generator=generator)

    width, height = size
    sizes = scale * (0.7 * normal(count, 3)).exp()
    shapes = {
        "general": {"quats": normal(count, 4), "scales": sizes},
        "isotropic": {"quats": None, "scales": sizes[:, 0].clone()},
        "axes": {"axes": normal(count, 3, 3) * sizes[:, None] * torch.tensor([1, 1, 0])},
    }
    return {
        "means": 0.9 * normal(count, 3),
        **shapes[kind],
        "opacities": (0.7 + 0.5 * normal(count)).clamp(0, 1),
        "colors": normal(count, channels).sigmoid(),
        "viewmat": torch.tensor([[0.8, 0, 0.6, 0.1], [0, 1, 0, -0.2], [-0.6, 0, 0.8, 2], [0, 0, 0, 1]]),
        "K": torch.tensor([[0.7 * width, 0.1, 0.4 * width], [0, 0.8 * width, 0.6 * height], [0, 0, 1]]),
        "width": width,
        "height": height,
    }


@dataclass
class Backend:
    name: str
    device: torch.device | str = "cpu"
    small: bool = False  # for Triton's interpreter, which is slow: as many of its tiles as the CPU has of its own

    def scene(self, kind, count=150, size=(70, 45), **options):
        if self.small:
            count, size = count // 3 if count > 60 else count, tuple(-(-side // 4) for side in size)
        return scene(kind, count, size=size, **options)

    def draw(self, inputs, **options):
        function = rasterize_axes if "axes" in inputs else rasterize
        return function(**to_device(inputs, self.device), backend=self.name, **options)

    def run(self, inputs, **options):
        """The outputs, and every input's gradient under a fixed random loss."""
        dtype = torch.float64 if self.name == "reference" else torch.float32
        leaves = {name: x.detach().to(dtype).requires_grad_() for name, x in inputs.items() if torch.is_tensor(x)}
        outputs = self.draw(inputs | leaves, **options)
        generator = torch.Generator().manual_seed(1)
        weights = [torch.randn(x.shape, generator=generator).to(x) for x in outputs]
        gradients = torch.autograd.grad(outputs, list(leaves.values()), weights)
        results = zip(["image", "alpha", *leaves], [*outputs, *gradients], strict=True)
        return {name: value.detach().cpu() for name, value in results}

    def assert_matches_reference(self, inputs, **options):
        actual = self.run(inputs, **options)
        assert_alike(actual, Backend("reference").run(inputs, **options))
        return actual


def assert_alike(actual, expected):
    for name, value in expected.items():
        largest = value.abs().max().item() if value.numel() else 0
        tolerance = 3e-5 if name in ("image", "alpha") else 1e-4 * largest
        torch.testing.assert_close(actual[name].to(value), value, atol=tolerance, rtol=0, msg=f"{name}: {{}}".format)
