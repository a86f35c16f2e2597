"""Changes to the splats' rows that count by a weight, as a caricature's do."""

from typing import NamedTuple

from torch import Tensor


class Retouch(NamedTuple):
    """The CPU's kernel adds it as it reads each row, since a copy of all rows would slow the frame."""

    changes: Tensor  # (N, 16)
    weight: Tensor  # one number


def retouched(rows: Tensor, retouch: Retouch | None) -> Tensor:
    return rows if retouch is None else rows.addcmul(*retouch)
