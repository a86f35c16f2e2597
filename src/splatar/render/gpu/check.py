"""The check at first use: on this GPU, driver and Triton, tiny scenes must come out as they are defined."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from splatar.errors import SplatarError
from splatar.render import reference
from splatar.render.gpu import function, triangles
from splatar.render.gpu.room import room_for

_SIZE = 21, 13  # pixels; not whole tiles
_TOLERANCE = 1e-3  # of each result's largest value; float32 gives about 1e-5


def check_gpu(device: torch.device) -> None:
    """Raise a SplatarError unless splats, their gradients and triangles are right."""
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.device("cpu"):
            errors = _splat_errors(device) | _triangle_errors(device)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # from the driver, Triton's compiler, or the C compiler that Triton calls
        # Triton's compiler quotes the source before its message. CUDA's errors end in advice on debugging.
        cause = (str(getattr(error, "error_message", None) or error).strip() or type(error).__name__).splitlines()[0]
        raise SplatarError(f"The GPU kernels do not run here ({cause}); set device to cpu.") from error
    if wrong := [name for name, error in errors.items() if not error < _TOLERANCE]:
        raise SplatarError(f"On this GPU a test scene comes out wrong ({', '.join(wrong)}); set device to cpu.")


def _noise(*shape: int, seed: int) -> Tensor:
    """In -1..1, and the same with every version of torch."""
    steps = torch.arange(math.prod(shape), dtype=torch.float64) + 100 * seed
    return (steps * steps * 0.37).sin().view(shape)


def _error(actual: Tensor, expected: Tensor) -> float:
    return float((actual.detach().cpu() - expected.detach()).abs().max() / expected.detach().abs().max())


def _splat_errors(device: torch.device) -> dict[str, float]:
    count = 48
    room_for(device, count, *_SIZE).limit = 64  # so that some splats are listed and some are searched for
    scene = {
        "means": _noise(count, 3, seed=1),
        "shapes": _noise(count, 7, seed=2) * torch.tensor([1, 1, 1, 1, 0.6, 0.6, 0.6]),
        "opacities": _noise(count, seed=3).add(1).clamp(max=1),
        "colors": _noise(count, 3, seed=4).abs(),
        "camera": torch.tensor([[18, 0, 9, 27], [1, 17, 7, 20], [0.1, 0, 1, 3]]),
    }

    def results(draw: Callable[..., tuple[Tensor, Tensor]], like: Tensor) -> Sequence[Tensor]:
        inputs = [value.to(like).requires_grad_() for value in map(torch.clone, scene.values())]
        outputs = draw(*inputs, *_SIZE, True)
        return *outputs, *torch.autograd.grad(outputs, inputs, [_noise(*x.shape, seed=5).to(x) for x in outputs])

    actual = results(function.draw, torch.zeros((), dtype=torch.float32, device=device))
    expected = results(reference.render, scene["means"])
    names = "image", "alpha", *(f"gradient of {name}" for name in scene)
    return {name: _error(*pair) for name, *pair in zip(names, actual, expected, strict=True)}


def _triangle_errors(device: torch.device) -> dict[str, float]:
    # A square at a depth of 2 that fills the view, and behind it a triangle that must stay hidden.
    corners = torch.tensor([[-1, -1, 1], [30, -1, 1], [-1, 30, 1], [30, 30, 1]], dtype=torch.float64)
    points, faces = torch.cat([2 * corners, 3 * corners]), torch.tensor([[4, 5, 6], [0, 1, 2], [1, 2, 3]])
    face, weights, depth = (x.cpu() for x in triangles.draw(points.to(device), faces.to(device), *_SIZE))
    hits = (points[faces[face.clamp(0, 2)]] * weights[..., None]).sum(2) / depth[..., None]
    centres = torch.stack(torch.meshgrid(*(torch.arange(side) + 0.5 for side in _SIZE), indexing="xy"), -1)
    return {"triangles": _error(hits[..., :2], centres) + _error(depth, torch.tensor(2.0))}
