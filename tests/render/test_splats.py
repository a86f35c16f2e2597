"""The CPU back end gives the float64 reference's values and gradients, on any input."""

import os
import subprocess
import sys

import numba
import pytest
import torch

from splatar.errors import SplatarError
from splatar.render import rasterize, rasterize_axes
from splatar.render.threads import use_threads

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


def run(inputs, backend="cpu", **options):
    """The outputs, and every input's gradient under a fixed random loss."""
    dtype = torch.float64 if backend == "reference" else torch.float32
    leaves = {
        name: value.detach().to(dtype).requires_grad_() for name, value in inputs.items() if torch.is_tensor(value)
    }
    draw = rasterize_axes if "axes" in inputs else rasterize
    outputs = draw(**inputs | leaves, backend=backend, **options)
    generator = torch.Generator().manual_seed(1)
    weights = [torch.randn(x.shape, generator=generator).to(dtype) for x in outputs]
    gradients = torch.autograd.grad(outputs, list(leaves.values()), weights)
    results = zip(["image", "alpha", *leaves], [*outputs, *gradients], strict=True)
    return {name: value.detach() for name, value in results}


def assert_matches_reference(inputs, **options):
    actual, expected = run(inputs, **options), run(inputs, "reference", **options)
    for name, value in expected.items():
        largest = value.abs().max().item() if value.numel() else 0
        tolerance = 3e-5 if name in ("image", "alpha") else 1e-4 * largest
        torch.testing.assert_close(actual[name].double(), value, atol=tolerance, rtol=0, msg=f"{name}: {{}}".format)
    return actual


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_values_and_gradients_match(kind, antialias):
    result = assert_matches_reference(scene(kind), antialias=antialias)
    assert 0.1 < result["alpha"].mean() < 0.99


@pytest.mark.parametrize("channels", [1, 4, 7])
def test_any_number_of_channels(channels):
    assert_matches_reference(scene("general", count=60, channels=channels))


@pytest.mark.parametrize("size", [(1, 1), (3, 67), (32, 32), (33, 31), (97, 2)])
def test_any_image_size(size):
    assert_matches_reference(scene("axes", count=60, size=size, scale=0.2))


def test_a_crowd_that_saturates_its_pixels():
    result = assert_matches_reference(scene("isotropic", count=4500, size=(34, 9), scale=0.08))
    assert result["alpha"].min() > 0.99


def test_faint_specks_between_pixel_centres_on_the_edges_of_tiles():
    inputs = scene("isotropic", count=300, scale=1e-4) | {"viewmat": torch.eye(4), "K": torch.eye(3)}
    inputs["means"] = 0.2 * inputs["means"] * torch.tensor([1, 1, 0]) + torch.tensor([32, 32, 1])
    inputs["opacities"] = torch.linspace(1, 2, 300) / 255
    assert assert_matches_reference(inputs)["alpha"].any()


def test_equal_depths_are_drawn_in_the_order_given():
    inputs = scene("isotropic", scale=0.1) | {"viewmat": torch.eye(4)}
    inputs["means"][:, 2] = 2
    assert_matches_reference(inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_no_splats_give_a_blank_image(kind):
    result = assert_matches_reference(scene(kind, count=0))
    assert result["image"].equal(torch.zeros(45, 70, 3))


def test_splats_behind_the_camera_give_nothing():
    inputs = scene("general")
    inputs["viewmat"][2, 3] = -10
    assert not any(value.any() for value in run(inputs).values())


@pytest.mark.parametrize("scale", [0, 1e-12, 1e3])
@pytest.mark.parametrize("kind", KINDS)
def test_vanishing_and_huge_splats(kind, scale):
    inputs = scene(kind, count=40)
    inputs["axes" if kind == "axes" else "scales"][::8] *= scale
    assert_matches_reference(inputs)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
def test_splats_that_are_not_finite_are_left_out(bad, channels):
    inputs = scene("general", count=60, channels=channels)
    names = ["means", "quats", "scales", "opacities", "colors"]
    rest = run(inputs | {name: inputs[name][20:] for name in names})
    for splat in range(20):
        inputs[names[splat % 5]].view(60, -1)[splat, -1] = bad
    result = assert_matches_reference(inputs)
    assert result["image"].equal(rest["image"])
    assert not any(result[name][:20].any() for name in names)


def test_strides_and_precision_of_the_input_do_not_matter():
    inputs = scene("axes")
    strided = {
        name: torch.stack([value, value], -1)[..., 0] if torch.is_tensor(value) else value
        for name, value in inputs.items()
    }
    assert not strided["means"].is_contiguous()
    torch.testing.assert_close(run(strided), run(inputs), atol=0, rtol=0)
    image, _ = rasterize_axes(**inputs | {"means": inputs["means"].double()})
    torch.testing.assert_close(image, run(inputs)["image"].double(), atol=3e-5, rtol=0)


def test_results_outlive_later_calls():
    inputs = scene("axes")
    expected = run(inputs)
    colors = inputs["colors"].clone().requires_grad_()
    image, _ = rasterize_axes(**inputs | {"colors": colors})
    row = rasterize_axes(**inputs)[0][20]
    run(scene("axes", seed=1))
    assert row.equal(expected["image"][20]) and image.equal(expected["image"])
    weights = torch.randn(image.shape, generator=torch.Generator().manual_seed(1))
    assert torch.autograd.grad(image, colors, weights)[0].equal(expected["colors"])


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two threads")
def test_the_number_of_threads_changes_no_bit():
    inputs, before = scene("axes", count=20_000, size=(200, 150), scale=0.01), torch.get_num_threads()
    try:
        use_threads(1)
        alone = run(inputs)
        use_threads(numba.config.NUMBA_NUM_THREADS)
        for _ in range(3):
            torch.testing.assert_close(run(inputs), alone, atol=0, rtol=0)
    finally:
        use_threads(before)


def test_a_processor_without_vector_extensions_gives_the_same(request):
    cache = request.config.cache.mkdir("numba-generic")
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(cache)}
    test = f"{__file__}::{test_values_and_gradients_match.__name__}"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backend": "vulkan"}, "no rasteriser back end 'vulkan'"),
        ({"width": 0}, "pixels a side"),
        ({"height": 10**6}, "pixels a side"),
        ({"opacities": torch.ones(150, 1)}, "opacities"),
        ({"colors": torch.ones(149, 3)}, "colors"),
        ({"quats": None}, "scales"),
        ({"K": torch.eye(4)}, "K"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(SplatarError, match=message):
        rasterize(**scene("general") | change)


def test_splats_too_large_for_memory_are_refused():
    inputs = scene("isotropic", count=2000, size=(16384, 16384), scale=100)
    with pytest.raises(SplatarError, match="too large"):
        rasterize(**inputs)
