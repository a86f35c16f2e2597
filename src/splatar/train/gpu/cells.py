"""Alignment's cells; `train.cpu.cells` says what the functions return."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from splatar.avatar.gpu.common import BLOCK, programs
from splatar.render.formulas import specialise
from splatar.render.gpu.algebra import Block, load3
from splatar.train import formulas as source
from splatar.train.formulas import ALPHA_SHARE, CELL, COLOR_SHARE, LEVEL
from splatar.train.gpu.common import formulas

_CELL = tl.constexpr(CELL)
_NONE = 2**63 - 1  # further than any splat, and -1 in its low half
_on_tensors = specialise([source], lambda function: function, sqrt=torch.sqrt)


def front_splats(means: Tensor, opacities: Tensor, projection: Tensor, rows: int, columns: int) -> Tensor:
    keys = torch.full((rows, columns), _NONE, device=means.device)
    inputs = (tensor.contiguous() for tensor in (means, opacities, projection))
    _nearest[programs(len(means))](*inputs, keys, len(means), rows, columns)
    return keys.view(torch.int32)[:, ::2].long()


@triton.jit(do_not_specialize=["count", "rows", "columns"])
def _nearest(
    means: Block, opacities: Block, projection: Block, keys: Block, count: Block, rows: Block, columns: Block
) -> None:
    splat = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    shown = tl.load(opacities + splat, splat < count, 0) > 0
    matrix = load3(projection, True), load3(projection + 4, True), load3(projection + 8, True)
    x, y, z = formulas.apply(matrix, load3(means + 3 * splat, shown))
    z += tl.load(projection + 11)
    x, y = (x + tl.load(projection + 3)) / (z * _CELL), (y + tl.load(projection + 7)) / (z * _CELL)
    inside = shown & (z > 0) & (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    key = (z.to(tl.int32, bitcast=True).to(tl.int64) << 32) + splat  # positive floats sort as their bits do
    tl.atomic_min(keys + y.to(tl.int32) * columns + x.to(tl.int32), key, inside, sem="relaxed")


def slides(image: Tensor, alpha: Tensor, photo: Tensor, colors: bool, wanted: Tensor) -> Tensor:
    ours, theirs = torch.cat([image, alpha[..., None]], -1), photo * LEVEL
    shares = F.pad(alpha.new_full((3,), COLOR_SHARE * colors), (0, 1), value=ALPHA_SHARE)
    corners = ((picture[:-1, :-1], picture[:-1, 1:], picture[1:, :-1], picture[1:, 1:]) for picture in (ours, theirs))
    terms = torch.stack([term.sum(-1) for term in _on_tensors.slide_terms(*corners, shares)])
    rows, columns = wanted.shape
    terms = F.pad(terms, (0, columns * CELL - terms.shape[2], 0, rows * CELL - terms.shape[1]))
    sums = terms.view(6, rows, CELL, columns, CELL).sum((2, 4))
    return torch.stack(_on_tensors.slide_rows(*sums), -1) * wanted[..., None]
