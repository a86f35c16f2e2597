"""Adam as a module, so that its state is saved with the rest, and with rates that stay on the device."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam(nn.Module):
    def __init__(
        self, groups: Sequence[tuple[Sequence[Tensor], float]], betas: tuple[float, float], eps: float
    ) -> None:
        """Each group is some tensors, already on their device, and their learning rate."""
        super().__init__()
        self.groups, self.betas, self.eps = [(list(tensors), rate) for tensors, rate in groups], betas, eps
        for group, (tensors, _) in enumerate(self.groups):
            for index, tensor in enumerate(tensors):
                self.register_buffer(f"mean_{group}_{index}", torch.zeros_like(tensor))
                self.register_buffer(f"square_{group}_{index}", torch.zeros_like(tensor))
                self.register_buffer(f"steps_{group}_{index}", tensor.new_zeros(()))

    @torch.no_grad()
    def step(self, factor: Tensor) -> None:
        """Step with each rate times the () `factor`, and clear the gradients. Tensors that have none stay."""
        for group, (tensors, rate) in enumerate(self.groups):
            moved = {index: tensor for index, tensor in enumerate(tensors) if tensor.grad is not None}
            means, squares, steps = (
                [getattr(self, f"{name}_{group}_{index}") for index in moved] for name in ("mean", "square", "steps")
            )
            adam(
                list(moved.values()),
                [tensor.grad for tensor in moved.values() if tensor.grad is not None],
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=self.betas[0],
                beta2=self.betas[1],
                lr=rate * factor,
                weight_decay=0.0,
                eps=self.eps,
                maximize=False,
            )
            for tensor in moved.values():
                tensor.grad = None
