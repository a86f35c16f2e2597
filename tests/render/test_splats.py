"""The CPU and Triton back ends give the float64 reference's values and gradients, on any input."""

import numba
import pytest
import torch

from splatar.errors import SplatarError
from splatar.render import rasterize
from splatar.render.threads import use_threads

from .scenes import KINDS, Backend, assert_alike, scene

CPU = Backend("cpu")


@pytest.fixture(
    params=["cpu", pytest.param("triton", marks=pytest.mark.gpu), pytest.param("triton-large", marks=pytest.mark.slow)]
)
def backend(request):
    if request.param == "cpu":
        return CPU
    gpu = request.getfixturevalue("gpu")
    return Backend("triton", gpu.device, small=not gpu.real and request.param == "triton")


def assert_same(backend, actual, expected):
    """To the bit, but for the order in which a GPU adds up gradients."""
    assert_alike(actual, expected)
    assert all(actual[name].equal(x) for name, x in expected.items() if backend is CPU or name in ("image", "alpha"))


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_values_and_gradients_match(backend, kind, antialias):
    result = backend.assert_matches_reference(backend.scene(kind), antialias=antialias)
    assert 0.1 < result["alpha"].mean() < 0.99


@pytest.mark.parametrize("channels", [1, 4, 7])
def test_any_number_of_channels(backend, channels):
    backend.assert_matches_reference(backend.scene("general", count=60, channels=channels))


@pytest.mark.parametrize("size", [(1, 1), (3, 67), (32, 32), (33, 31), (97, 2)])
def test_any_image_size(backend, size):
    backend.assert_matches_reference(backend.scene("axes", count=60, size=size, scale=0.2))


def test_large_slanted_splats_lose_no_pixel_at_their_outlines(backend):
    inputs = backend.scene("axes", count=24, size=(100, 70), scale=0.4)
    backend.assert_matches_reference(inputs | {"opacities": inputs["opacities"] / 3})


def test_a_crowd_that_saturates_its_pixels(backend):
    result = backend.assert_matches_reference(backend.scene("isotropic", count=4500, size=(34, 9), scale=0.08))
    assert result["alpha"].min() > 0.99


def test_faint_specks_between_pixel_centres_on_the_edges_of_tiles(backend):
    inputs = backend.scene("isotropic", count=300, scale=1e-4) | {"viewmat": torch.eye(4), "K": torch.eye(3)}
    corner = 8 if backend.small else 32
    inputs["means"] = 0.2 * inputs["means"] * torch.tensor([1, 1, 0]) + torch.tensor([corner, corner, 1])
    inputs["opacities"] = torch.linspace(1, 2, len(inputs["means"])) / 255
    assert backend.assert_matches_reference(inputs)["alpha"].any()


def test_equal_depths_are_drawn_in_the_order_given(backend):
    inputs = backend.scene("isotropic", scale=0.1) | {"viewmat": torch.eye(4)}
    inputs["means"][:, 2] = 2
    backend.assert_matches_reference(inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_no_splats_give_a_blank_image(backend, kind):
    inputs = backend.scene(kind, count=0)
    assert backend.assert_matches_reference(inputs)["image"].equal(torch.zeros(inputs["height"], inputs["width"], 3))


def test_splats_behind_the_camera_give_nothing(backend):
    inputs = backend.scene("general")
    inputs["viewmat"][2, 3] = -10
    assert not any(value.any() for value in backend.run(inputs).values())


@pytest.mark.parametrize("scale", [0, 1e-12, 1e3])
@pytest.mark.parametrize("kind", KINDS)
def test_vanishing_and_huge_splats(backend, kind, scale):
    inputs = backend.scene(kind, count=40)
    inputs["axes" if kind == "axes" else "scales"][::8] *= scale
    backend.assert_matches_reference(inputs)


@pytest.mark.parametrize(("bad", "channels"), [(torch.nan, 3), (torch.inf, 3), (-torch.inf, 3), (torch.nan, 4)])
def test_splats_that_are_not_finite_are_left_out(backend, bad, channels):
    inputs = backend.scene("general", count=60, channels=channels)
    names = ["means", "quats", "scales", "opacities", "colors"]
    rest = backend.run(inputs | {name: inputs[name][20:] for name in names})
    for splat in range(20):
        inputs[names[splat % 5]].view(60, -1)[splat, -1] = bad
    result = backend.assert_matches_reference(inputs)
    assert result["image"].equal(rest["image"])
    assert not any(result[name][:20].any() for name in names)


def test_strides_and_precision_of_the_input_do_not_matter(backend):
    inputs = backend.scene("axes")
    strided = {
        name: torch.stack([value, value], -1)[..., 0] if torch.is_tensor(value) else value
        for name, value in inputs.items()
    }
    assert not strided["means"].is_contiguous()
    expected = backend.run(inputs)
    assert_same(backend, backend.run(strided), expected)
    image, _ = backend.draw(inputs | {"means": inputs["means"].double()})
    torch.testing.assert_close(image.cpu(), expected["image"].double(), atol=3e-5, rtol=0)


def test_results_outlive_later_calls(backend):
    inputs = backend.scene("axes")
    expected = backend.run(inputs)
    colors = inputs["colors"].clone().requires_grad_()
    image, _ = backend.draw(inputs | {"colors": colors})
    row = backend.draw(inputs)[0][5]
    backend.run(backend.scene("axes", seed=1))
    assert row.cpu().equal(expected["image"][5]) and image.cpu().equal(expected["image"])
    weights = torch.randn(image.shape, generator=torch.Generator().manual_seed(1))
    (gradient,) = torch.autograd.grad(image, colors, weights.to(image))
    assert_same(backend, {"colors": gradient}, {"colors": expected["colors"]})


def test_the_order_of_tiles_for_many_threads_changes_no_bit(monkeypatch):
    inputs = scene("axes", count=2000, size=(200, 150), scale=0.01)
    expected = CPU.run(inputs)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    torch.testing.assert_close(CPU.run(inputs), expected, atol=0, rtol=0)


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two threads")
def test_the_number_of_threads_changes_no_bit():
    inputs, before = scene("axes", count=20_000, size=(200, 150), scale=0.01), torch.get_num_threads()
    try:
        use_threads(1)
        alone = CPU.run(inputs)
        use_threads(numba.config.NUMBA_NUM_THREADS)
        for _ in range(3):
            torch.testing.assert_close(CPU.run(inputs), alone, atol=0, rtol=0)
    finally:
        use_threads(before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backend": "vulkan"}, "no rasteriser back end 'vulkan'"),
        ({"backend": "triton"}, "splats are on the CPU"),
        ({"colors": torch.ones(150, 3, device="meta")}, "one device"),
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
