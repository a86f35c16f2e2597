"""The `gpu` fixture computes what the CPU does, and catches what would go wrong on a GPU."""

import pytest
import torch
import triton
import triton.language as tl

from splatar.train.adam import Adam

from . import pretended_gpu
from .kernels import compile_launches, usage


@triton.jit
def _running_sum(values, sums, count, BLOCK: tl.constexpr):
    index = tl.arange(0, BLOCK)
    tl.store(sums + index, tl.cumsum(tl.load(values + index, index < count, 0.0), 0), index < count)


def test_training_gives_the_same_as_on_the_cpu(gpu):
    def train(device):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.Flatten(), torch.nn.Linear(12, 3)).to(device)
        optimizer, data = torch.optim.Adam(model.parameters(), 0.01, fused=False), torch.randn(5, 2, 4, 4).to(device)
        for _ in range(3):
            optimizer.zero_grad()
            result = model(data)[:, [2, 0]] @ data.new_tensor([[1, 2], [3, 4]])
            result[0] = 1
            result.square().mean().backward()
            optimizer.step()
        return result.detach().cpu()

    torch.testing.assert_close(train(gpu.device), train("cpu"), atol=1e-2, rtol=0)


def adam_with_a_transposed_gradient(values):
    weights = torch.ones(3, 3, device=values.device, requires_grad=True)
    weights.grad = torch.ones_like(weights).T
    Adam([([weights], 0.1)], (0.9, 0.99), 1e-8).step(values[1].float())


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: x.numpy(),
        lambda x: torch.ones(3)[x],
        lambda x: torch.stack([x[0], torch.tensor(1)]),
        lambda x: torch.tensor(1).add_(x[0]),
        lambda x: torch.rand(3, generator=torch.Generator(), device=x.device),
        lambda x: x[None] @ x[:, None],
        adam_with_a_transposed_gradient,
    ],
)
def test_tensors_on_the_wrong_device_and_what_only_a_cpu_does_are_caught(gpu, mistake):
    with pytest.raises((RuntimeError, TypeError)):
        mistake(torch.arange(3, device=gpu.device))


def test_assert_close_looks_at_the_values(gpu):
    values = torch.ones(3, device=gpu.device)
    torch.testing.assert_close(values, values.clone())
    with pytest.raises(AssertionError):
        torch.testing.assert_close(values, 2 * values)


@pytest.mark.parametrize(
    "wait", [lambda x: x[0].item(), lambda x: x[x > 0], lambda x: x.cpu(), lambda x: x.new_tensor([1]), torch.nonzero]
)
def test_waiting_for_the_device_is_caught(gpu, wait):
    values = torch.arange(3, device=gpu.device)
    wait(values)
    with pytest.raises(RuntimeError), gpu.no_sync():
        wait(values)


def test_a_graph_follows_its_tensors_but_not_python(gpu):
    values, total, factor = torch.ones(3, device=gpu.device), torch.zeros((), device=gpu.device), 2

    def work():
        sums = torch.empty_like(values)
        _running_sum[(1,)](values * factor, sums, 3, BLOCK=4)
        total.add_(sums[-1])
        return sums

    work()
    sums, replay = gpu.capture(work)
    factor = 100
    values.fill_(5)
    replay()
    assert sums.tolist() == [10, 20, 30] and total.item() == 36


def test_kernels_are_kept_in_bounds_and_compile():
    with pretended_gpu() as pretended:
        values = torch.ones(3, device=pretended.device)
        with pytest.raises(Exception, match="outside"):
            _running_sum[(1,)](values, values, 4, BLOCK=4)
        with pytest.raises(ValueError, match="CPU tensor"):
            _running_sum[(1,)](torch.ones(3), values, 3, BLOCK=4)
    (compiled,) = compile_launches(pretended.launches, 75)
    assert usage(compiled).registers > 0
