"""The distinct times of a sequence of views. With one camera, each view is a moment of its own."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Moments:
    """M moments of T views."""

    rows: Tensor  # (T,) each view's moment
    firsts: Tensor  # (M,) each moment's first view

    @staticmethod
    def of(times: Tensor) -> "Moments":
        """From (T,) times that never fall."""
        _, rows, counts = times.unique_consecutive(return_inverse=True, return_counts=True)
        return Moments(rows, counts.cumsum(0) - counts)

    def summed(self, values: Tensor) -> Tensor:
        """(M, ...) from (T, ...)."""
        if len(self.firsts) == len(values):
            return values
        return values.new_zeros(len(self.firsts), *values.shape[1:]).index_add_(0, self.rows, values)

    def most_typical(self, values: Tensor, weights: Tensor) -> Tensor:
        """(M,) each moment's view whose (T, D) values are nearest to its others', which count by their (T,) weights.

        A view without weight is the last choice.
        """
        groups = torch.arange(len(values)).tensor_split(self.firsts[1:])
        costs = ((values[group, None] - values[group]).norm(dim=-1) @ weights[group] for group in groups)
        best = [
            cost.masked_fill(weights[group] == 0, torch.inf).argmin() for cost, group in zip(costs, groups, strict=True)
        ]
        return self.firsts + torch.stack(best)
