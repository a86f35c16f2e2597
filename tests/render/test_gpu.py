"""What only the Triton back end has: lists of a fixed size, graphs, its check at first use, and compilation."""

import pytest
import torch

from splatar.errors import SplatarError
from splatar.formats.tensors import to_device
from splatar.render import rasterize
from splatar.render.cpu import function as cpu
from splatar.render.cpu import triangles as cpu_triangles
from splatar.render.gpu import function, room, triangles
from splatar.render.gpu.check import check_gpu
from splatar.render.triangles import rasterize_triangles

from ..gpu import pretended_gpu
from ..gpu.kernels import ARCHITECTURES, compile_launches, usage
from .scenes import KINDS, Backend, assert_alike, scene

CPU = Backend("cpu")


def check_with(monkeypatch, draw):
    monkeypatch.setattr(function, "draw", draw)
    monkeypatch.setattr(triangles, "draw", cpu_triangles.draw)
    check_gpu(torch.device("cpu"))


@pytest.mark.parametrize(("capacity", "count"), [(1, 40), (30, 40), (30, 400)])
def test_splats_that_find_no_room_in_the_lists_are_still_drawn(gpu, capacity, count):
    room.room_for(gpu.device, count, 24, 9).limit = capacity
    inputs = scene("general", count, size=(24, 9))
    inputs["means"][40:, 0] += 1  # many that touch only the last tiles
    inputs["scales"][40:] /= 10
    inputs["opacities"][40::2] = 0
    Backend("triton", gpu.device).assert_matches_reference(inputs)
    assert room.room_for(gpu.device, count, 24, 9).needed.item() > capacity


def test_a_splat_too_long_and_thin_for_most_of_its_box_is_listed_in_few_tiles(gpu):
    inputs = scene("axes", 1, size=(48, 48)) | {
        "viewmat": torch.eye(4),
        "K": torch.eye(3),
        "opacities": torch.ones(1) / 2,
    }
    inputs |= {"means": torch.tensor([[24.0, 24, 1]]), "axes": torch.tensor([[[20.0, 0, 0], [20, 0, 0], [0, 0, 0]]])}
    Backend("triton", gpu.device).assert_matches_reference(inputs)
    tensors = [inputs[name].view(1, -1) for name in ("means", "axes", "opacities", "colors")] + [torch.eye(4)[:3]]
    starts = function._bin(to_device(tensors, gpu.device), 48, 48, 0)[2].tolist()
    assert starts[36] - starts[0] == 6 + 2 * 5  # the diagonal, and the corners that it grazes


def test_an_image_of_more_tiles_than_short_keys_can_name(gpu, monkeypatch):
    monkeypatch.setattr(function, "_SHORT_KEYS", 2)
    Backend("triton", gpu.device).assert_matches_reference(scene("isotropic", 20, size=(17, 9)))


def test_a_graph_stays_right_when_its_scene_outgrows_it(gpu, monkeypatch):
    monkeypatch.setattr(room, "_LEAST", 1)
    small, large = (scene("isotropic", 31, size=(23, 10), scale=scale) for scale in (0.01, 0.3))
    inputs = to_device(small, gpu.device)

    def step(inputs=inputs):
        leaves = {name: inputs[name].detach().requires_grad_() for name in ("means", "scales", "colors", "viewmat")}
        image, alpha = rasterize(**inputs | leaves)
        gradients = torch.autograd.grad(image.square().sum() + alpha.sum(), list(leaves.values()))
        return dict(zip(["image", *leaves], [image.detach(), *gradients], strict=True))

    step()
    with gpu.no_sync():
        step()
    results, replay = gpu.capture(step)
    assert not room.outgrown()
    inputs["scales"].copy_(large["scales"])
    replay()
    assert_alike(to_device(results, "cpu"), step(large))
    assert room.outgrown()
    gpu.capture(step)[1]()
    assert not room.outgrown()


def test_splats_that_no_pixel_shows_get_gradients_of_exactly_zero(gpu):
    inputs = scene("axes", 30, size=(9, 7)) | {"viewmat": torch.eye(4)}
    inputs["means"][:, 2] = torch.linspace(2, 3, 30)
    inputs["opacities"][:6] = torch.tensor([0, 0, 0, 0.97, 0.97, 0.97])
    inputs["axes"][3:6] = 100 * torch.eye(3)
    result = Backend("triton", gpu.device).run(inputs)
    for name in "means", "axes", "opacities", "colors":
        assert result[name].view(30, -1).any(1).nonzero().flatten().tolist() == [3, 4]


def test_the_check_at_first_use_passes(gpu):
    with torch.inference_mode():
        check_gpu(gpu.device)
    used = room.room_for(gpu.device, 48, 21, 13)
    assert used.needed.item() > 1.5 * used.limit


@pytest.mark.parametrize("seed", range(4))
def test_rounding_cannot_fail_the_check_at_first_use(monkeypatch, seed):
    """No splat of its scene lies near a threshold: errors of twenty times float32's pass."""
    generator = torch.Generator().manual_seed(seed)

    def draw(*arguments):
        rough = [x * (1 + 1.2e-6 * torch.randn(x.shape, generator=generator)) for x in arguments[:5]]
        return cpu.draw(*rough, *arguments[5:])

    check_with(monkeypatch, draw)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda image: image * 1.01, "comes out wrong .image"),
        (lambda image: 2 * image - image.detach(), "comes out wrong .gradient"),
        (lambda image: image * torch.nan, "comes out wrong"),
        (lambda image: image.view(5), "do not run here"),
    ],
)
def test_the_check_at_first_use_stops_a_gpu_that_draws_wrongly(monkeypatch, spoil, message):
    def draw(*arguments):
        image, alpha = cpu.draw(*arguments)
        return spoil(image), alpha

    with pytest.raises(SplatarError, match=f"{message}.*set device to cpu"):
        check_with(monkeypatch, draw)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_kernel_is_compiled_once_and_spills_nothing(architecture):
    with pretended_gpu(run_kernels=False) as gpu:
        for kind, count, size in zip(KINDS, [1, 16, 151], [(1, 1), (16, 32), (70, 45)], strict=True):
            inputs = scene(kind, count, size=size)
            Backend("triton", gpu.device).run(inputs, antialias=kind == "axes")
            mesh = inputs["means"], torch.zeros(count, 3, dtype=torch.int32), inputs["viewmat"], inputs["K"]
            rasterize_triangles(*to_device(mesh, gpu.device), *size)
    kernels = [usage(kernel) for kernel in compile_launches(gpu.launches, architecture)]
    assert len(kernels) == len({kernel.name for kernel in kernels}) == 9
    assert not any(kernel.spilled for kernel in kernels), kernels


@pytest.mark.parametrize("size", [(1024, 1024), (2500, 1400)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_real_gpu_agrees_with_the_cpu_on_large_scenes(gpu, kind, size):
    if not gpu.real:
        pytest.skip("too large for the interpreter")
    inputs = scene(kind, 300_000, size=size, scale=0.004)
    actual, expected = Backend("triton", gpu.device).run(inputs), CPU.run(inputs)
    for name, value in expected.items():  # among so many, a few splats swap places or cross a threshold
        assert (actual[name] - value).abs().sum() < 5e-3 * value.abs().sum(), name
