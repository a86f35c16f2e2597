"""The Triton back end as a torch function: project, sort by depth, list by tile and blend, and the way back."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from triton import cdiv

from splatar.render.gpu import binning, project
from splatar.render.gpu.blend import blend, blend_backward
from splatar.render.gpu.layout import CHANNELS, FOOTPRINT, MOMENTS, TILE
from splatar.render.gpu.room import room_for

_SHORT_KEYS = 1 << 15  # tiles that an int16 can name; a radix sort pays by the byte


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
    """The image (H, W, 3) and alpha (H, W), from float32 tensors on one GPU. See `splats.py`."""
    with torch.cuda.device_of(means):  # Triton launches on the current device
        return _Splatting.apply(width, height, int(antialias), means, shapes, opacities, colors, projection)


def _tiles(width: int, height: int) -> tuple[int, int]:
    return cdiv(width, TILE.value), cdiv(height, TILE.value)


def _bin(inputs: list[Tensor], width: int, height: int, antialias: int) -> tuple[Tensor, Tensor, Tensor]:
    """The footprints, `lists` and `starts`: see `layout.py`."""
    empty, (count, numbers) = inputs[0].new_empty, inputs[1].shape
    footprints, depths = empty(count + 1, FOOTPRINT.value), empty(count + 1)
    boxes, areas = empty(count + 1, 3, dtype=torch.int32), empty(count + 1, dtype=torch.int64)
    project.project[(cdiv(count + 1, project.BLOCK.value),)](
        *inputs, count, numbers, width, height, antialias, footprints, depths, boxes, areas
    )
    order = depths.sort(stable=True).indices
    ends = areas.index_select(0, order).cumsum(0)

    room = room_for(depths.device, count, width, height)
    capacity, (columns, rows) = room.capacity(ends[-1:]), _tiles(width, height)
    tiles = columns * rows
    keys = empty(capacity, dtype=torch.int16 if tiles < _SHORT_KEYS else torch.int32)
    owners, lists, starts = (empty(size, dtype=torch.int32) for size in (capacity, count + capacity, tiles + 3))
    binning.make_entries[(cdiv(capacity, binning.BLOCK.value),)](
        footprints, boxes, order, ends, count, capacity, columns, tiles, keys, owners, starts, room.needed
    )
    binning.make_lists[(cdiv(max(count, capacity, tiles + 1), binning.BLOCK.value),)](
        order, *keys.sort(stable=True), owners, count, capacity, tiles, lists, starts
    )
    return footprints, lists, starts


class _Splatting(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, width: int, height: int, antialias: int, *given: Tensor) -> tuple[Tensor, Tensor]:
        inputs = [tensor.contiguous() for tensor in given]
        binned, means = _bin(inputs, width, height, antialias), inputs[0]
        outputs = means.new_empty(height, width, CHANNELS.value), means.new_empty(height, width)
        blend[_tiles(width, height)](*binned, len(means), width, height, *outputs, num_warps=1)
        ctx.save_for_backward(*inputs, *binned, *outputs)
        ctx.antialias = antialias
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_image: Tensor, d_alpha: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, footprints, lists, starts, image, alpha = ctx.saved_tensors
        (count, numbers), (height, width) = inputs[1].shape, alpha.shape
        moments = alpha.new_zeros(count + 1, MOMENTS.value)
        pixels = image, alpha, d_image.contiguous(), d_alpha.contiguous()
        blend_backward[_tiles(width, height)](
            footprints, lists, starts, count, width, height, *pixels, moments, num_warps=1
        )
        programs, moves_camera = cdiv(count + 1, project.BLOCK.value), int(ctx.needs_input_grad[-1])
        gradients, d_projections = [torch.empty_like(x) for x in inputs[:4]], alpha.new_empty(programs, 3, 4)
        project.project_backward[(programs,)](
            *inputs, count, numbers, width, height, ctx.antialias, moments, *gradients, d_projections, moves_camera
        )
        return None, None, None, *gradients, d_projections.sum(0) if moves_camera else None
