"""The CPU back end as a torch function: project, bin, sort and blend, and the way back."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatar.errors import SplatarError
from splatar.render.cpu.binning import fill_entries, lay_out
from splatar.render.cpu.blend import blend, blend_backward
from splatar.render.cpu.buffers import empty
from splatar.render.cpu.lanes import LANES
from splatar.render.cpu.layout import CHANNELS, CHUNK, FOOTPRINT, MOMENTS, TILE, Entries, Slots, Splats, View
from splatar.render.cpu.project import project
from splatar.render.cpu.project_backward import project_backward
from splatar.render.threads import start_threads

MAX_ENTRIES = 1 << 27  # at 60 bytes each, 8 GB


def draw(
    means: Tensor,
    shapes: Tensor,
    opacities: Tensor,
    colors: Tensor,
    projection: Tensor,
    width: int,
    height: int,
    antialias: bool,
) -> tuple[Tensor, Tensor]:
    """The image (H, W, 3) and alpha (H, W), from float32 tensors. See `splats.py`."""
    start_threads()
    view = View(width, height, -(-width // TILE), bool(antialias))
    return _Splatting.apply(view, *(x.cpu() for x in (means, shapes, opacities, colors, projection)))


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _queue() -> np.ndarray:
    """The counter from which a pass's threads take their tasks."""
    return np.zeros(1, np.int64)


def _tile_order(sizes: np.ndarray) -> np.ndarray:
    """Many threads finish together only if the fullest tiles go first. A few gain more by keeping to the rows."""
    if torch.get_num_threads() <= 4:
        return np.arange(len(sizes))
    return np.argsort(-np.frexp(sizes)[1].astype(np.int8), kind="stable")


def _bin(splats: Splats, projection: np.ndarray, view: View) -> tuple[Slots, Entries]:
    count = len(splats.means)
    chunks, tiles = -(-count // CHUNK), view.columns * -(-view.height // TILE)
    slots = Slots(
        used=np.empty(chunks, np.int64),
        source=empty((count,), np.uint32),
        footprints=empty((count, FOOTPRINT)),
        depths=empty((count,)),
        boxes=empty((count, 4), np.int16),
    )
    counts, starts = empty((chunks, tiles), np.int64), empty((chunks + 1, tiles), np.int64)
    project(_queue(), splats, projection, view, slots, counts)
    total = lay_out(counts, starts)
    if total > MAX_ENTRIES:
        raise SplatarError(
            f"The splats are too large to draw: they touch {total:,} tiles of {TILE} by {TILE} "
            f"pixels in all, and the limit is {MAX_ENTRIES:,}."
        )
    slot, keys, order = (empty((total,), np.uint32) for _ in range(3))
    entries = Entries(starts, slot, keys, empty((total,), np.int64), order, _tile_order(starts[-1] - starts[0]))
    fill_entries(_queue(), view, slots, entries, counts)
    return slots, entries


class _Splatting(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, view: View, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        inputs = tuple(tensor.contiguous() for tensor in inputs)
        *splats, projection = _arrays(*inputs)
        slots, entries = _bin(Splats(*splats), projection, view)
        image, alpha = empty((view.height, view.width, CHANNELS)), empty((view.height, view.width))
        scratch = empty(entries.order.shape, np.uint32)
        blend(_queue(), slots.footprints, entries, view, scratch, image, alpha)
        outputs = torch.from_numpy(image), torch.from_numpy(alpha)
        ctx.save_for_backward(*inputs, *outputs)
        ctx.passes = view, slots, entries
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_image: Tensor, d_alpha: Tensor) -> tuple[Tensor | None, ...]:
        view, slots, entries = ctx.passes
        *splats, projection, image, alpha = _arrays(*ctx.saved_tensors)
        moments = empty((len(entries.slot) + 1, MOMENTS))  # rows are read a whole vector at a time
        moments[-1] = 0
        pixels = image, alpha, *_arrays(d_image, d_alpha)
        blend_backward(_queue(), slots.footprints, entries, view, *pixels, moments)

        gradients = Splats(*(empty(array.shape) for array in splats))
        moves_camera = ctx.needs_input_grad[-1]
        d_camera = np.zeros((len(slots.used), projection.size * LANES * moves_camera), np.float32)
        project_backward(_queue(), Splats(*splats), projection, view, slots, entries, moments, gradients, d_camera)
        d_projection = None
        if moves_camera:
            totals = d_camera.reshape(-1, 3, 4, LANES).sum((0, 3), np.float64)
            d_projection = torch.from_numpy(totals).float()
        return None, *map(torch.from_numpy, gradients), d_projection
