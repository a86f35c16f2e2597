"""The triangle rasteriser on a GPU. A thread has one pixel of one face's box, and the nearest wins an atomic.

The number of such pairs stays on the device, so a fixed number of programs take turns through them.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from splatar.render.gpu.algebra import Block, count_below, formulas, load3, store3

_BLOCK = tl.constexpr(256)  # faces or pixels of a program
_PLANES = tl.constexpr(10)  # numbers of a face: three planes and their scale
_PROGRAMS = 2048  # enough to fill the largest GPU
_EMPTY = tl.constexpr(0x7F800000FFFFFFFF)  # a pixel holds its depth's bits and its face: here infinity and -1


def draw(points: Tensor, faces: Tensor, width: int, height: int) -> tuple[Tensor, Tensor, Tensor]:
    """The face, weights and depth of each pixel, from float64 homogeneous `points` and int64 `faces`."""
    count, programs = len(faces), triton.cdiv(width * height, _BLOCK.value)
    planes, boxes = points.new_empty(count + 1, _PLANES.value), faces.new_empty(count + 1, 3, dtype=torch.int32)
    areas, nearest = faces.new_empty(count + 1), faces.new_full((height, width), _EMPTY.value)
    face = torch.empty_like(nearest)
    weights, depth = (points.new_empty(height, width, *last, dtype=torch.float32) for last in ([3], []))
    exact = {"enable_fp_fusion": False, "num_warps": 8}
    with torch.cuda.device_of(points):
        _set_up[(triton.cdiv(count + 1, _BLOCK.value),)](
            points, faces, len(points), count, width, height, planes, boxes, areas, **exact
        )
        _compete[(min(programs, _PROGRAMS),)](planes, boxes, areas.cumsum(0), count, width, nearest, **exact)
        _resolve[(programs,)](planes, width, height, nearest, face, weights, depth, **exact)
    return face, weights, depth


@triton.jit
def _corner(points: Block, vertices: Block, pointer: Block, exists: Block) -> tl.tuple:
    vertex = tl.load(pointer, exists, -1)
    return load3(points + 3 * vertex, (vertex >= 0) & (vertex < vertices))


@triton.jit(do_not_specialize=["points", "faces", "vertices", "count", "width", "height"])
def _set_up(
    points: Block,
    faces: Block,
    vertices: Block,
    count: Block,
    width: Block,
    height: Block,
    planes: Block,  # (F + 1, _PLANES)
    boxes: Block,  # (F + 1, 3): first column and row, and the number of columns
    areas: Block,  # (F + 1,) pixels in the box
) -> None:
    face = tl.program_id(0).to(tl.int64) * _BLOCK + tl.arange(0, _BLOCK)
    exists = face < count
    a = _corner(points, vertices, faces + 3 * face, exists)
    b = _corner(points, vertices, faces + 3 * face + 1, exists)
    c = _corner(points, vertices, faces + 3 * face + 2, exists)
    x, y, z = formulas.transpose((a, b, c))
    left, right = formulas.pixel_range(x, z, width)
    top, bottom = formulas.pixel_range(y, z, height)
    columns, rows = right.to(tl.int32) - left.to(tl.int32), bottom.to(tl.int32) - top.to(tl.int32)
    store3(boxes + 3 * face, (left.to(tl.int32), top.to(tl.int32), columns), exists)
    tl.store(areas + face, tl.where(exists, columns.to(tl.int64) * rows, 0), face <= count)
    edges, scale = formulas.edge_planes(a, b, c)
    for corner in tl.static_range(3):
        store3(planes + _PLANES * face + 3 * corner, edges[corner], exists)
    tl.store(planes + _PLANES * face + 9, scale, exists)


@triton.jit
def _coverage(planes: Block, face: Block, column: Block, row: Block, mask: Block) -> tl.tuple:
    at = planes + _PLANES * face.to(tl.int64)
    edges = load3(at, mask), load3(at + 3, mask), load3(at + 6, mask)
    return formulas.coverage(edges, tl.load(at + 9, mask, 0), column.to(tl.float64) + 0.5, row.to(tl.float64) + 0.5)


@triton.jit(do_not_specialize=["count", "width"])
def _compete(planes: Block, boxes: Block, ends: Block, count: Block, width: Block, nearest: Block) -> None:
    total, first = tl.load(ends + count), tl.program_id(0).to(tl.int64) * _BLOCK
    while first < total:
        pair = first + tl.arange(0, _BLOCK)
        face, exists = count_below(ends, count, pair + 1), pair < total
        left, top, columns = load3(boxes + 3 * face.to(tl.int64), exists)
        place, columns = (pair - tl.load(ends + face - 1, face > 0, 0)).to(tl.int32), tl.maximum(columns, 1)
        column, row = left + place % columns, top + place // columns
        inside, _, depth = _coverage(planes, face, column, row, exists)
        bid = depth.to(tl.float32).to(tl.int32, bitcast=True).to(tl.int64) << 32 | face
        tl.atomic_min(nearest + row * width + column, bid, exists & inside, sem="relaxed")
        first += tl.num_programs(0) * _BLOCK


@triton.jit(do_not_specialize=["width", "height"])
def _resolve(
    planes: Block, width: Block, height: Block, nearest: Block, faces: Block, weights: Block, depths: Block
) -> None:
    pixel = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    exists = pixel < width * height
    bid = tl.load(nearest + pixel, exists, _EMPTY)
    face = bid.to(tl.int32)
    _, corners, _ = _coverage(planes, face, pixel % width, pixel // width, face >= 0)
    for corner in tl.static_range(3):
        tl.store(weights + 3 * pixel + corner, tl.where(face >= 0, corners[corner], 0), exists)
    tl.store(depths + pixel, (bid >> 32).to(tl.int32).to(tl.float32, bitcast=True), exists)
    tl.store(faces + pixel, face, exists)
