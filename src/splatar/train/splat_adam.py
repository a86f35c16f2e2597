"""Adam for the splats' own level, with its regularisers folded in. Only splats that the view shows move.

Lengths are measured in each splat's own size, so one rate and one weight serve a fingertip and a trouser leg.
"""

import torch
from torch import Tensor, nn

from splatar.avatar.layout import SplatLayout
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY, WIDTH
from splatar.formats.tensors import to_device
from splatar.train.kernels import kernels_for


def per_number(offset: float, opacity: float, color: float, axes: float) -> Tensor:
    row = torch.empty(WIDTH)
    row[OFFSET], row[OPACITY], row[COLOR], row[AXES] = offset, opacity, color, axes
    return row


_RATES = per_number(offset=0.02, opacity=0.01, color=0.01, axes=0.015)
_PULL = per_number(offset=0.002, opacity=0.003, color=0.01, axes=0.01)  # towards the start
_IS_COLOR = per_number(offset=0, opacity=0, color=1, axes=0)
_IS_LENGTH = per_number(offset=1, opacity=0, color=0, axes=1)


class SplatAdam(nn.Module):
    moments: Tensor  # (N, 2, 16)
    changes: Tensor  # (N, 16) since the start
    visits: Tensor  # (N,)

    def __init__(self, layout: SplatLayout, smoothing: Tensor, reach: Tensor) -> None:
        """Both (V, 16), for the splats nearest to each mesh vertex. It works on the layout's device.

        `smoothing` weighs the Laplacian of the splats' changes, and no change may exceed `reach`.
        """
        super().__init__()
        graph = (torch.from_numpy(array).int() for array in (layout.neighbours.indptr, layout.neighbours.indices))
        numbers = torch.stack([_IS_LENGTH, _IS_COLOR, _PULL, _RATES])
        tables = layout.rows, layout.sizes, layout.binding.corners[:, 0], *graph, smoothing, reach, numbers
        self.tables = to_device([table.contiguous() for table in tables], layout.rows.device)
        self.register_buffer("moments", layout.rows.new_zeros(len(layout.rows), 2, WIDTH))
        self.register_buffer("changes", torch.zeros_like(layout.rows))
        self.register_buffer("visits", torch.zeros_like(layout.sizes))

    def step(self, rows: Tensor, chosen: Tensor, gradients: Tensor, clarity: Tensor, rate: Tensor) -> None:
        """Move the `chosen` (M,) of all `rows` (N, 16) against their (M, 16) `gradients`, which are used up.

        `clarity` (V,) says how far this view's colours can be trusted at each mesh vertex; `rate` is a () factor.
        """
        state = rows, self.moments, self.changes, self.visits
        kernels_for(rows).step_splats(state, self.tables, chosen, gradients.contiguous(), clarity.contiguous(), rate)
