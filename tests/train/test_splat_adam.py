"""What the splats' optimiser may move, and how far."""

import pytest
import torch
from scipy import sparse

from splatar.avatar.binding import Binding
from splatar.avatar.layout import SplatLayout, lay_out_splats
from splatar.avatar.rows import COLOR, OFFSET, OPACITY, WIDTH
from splatar.formats.tensors import to_device
from splatar.train.splat_adam import SplatAdam

REACH = 2.0


@pytest.fixture(scope="module")
def layout(body_model):
    layout = lay_out_splats(body_model, torch.ones(len(body_model.template)), 100_000)
    layout.rows[:, COLOR] = 0.5
    return layout


@pytest.fixture
def optimise(body_model, layout):
    """Step the chosen splats against a function of their rows, and return all rows."""
    count, rows = len(body_model.template), layout.rows.clone()
    adam = SplatAdam(layout, torch.full((count, WIDTH), 0.01), torch.full((count, WIDTH), REACH))

    def optimise(chosen, gradient_of, steps):
        for _ in range(steps):
            adam.step(rows, chosen, gradient_of(rows[chosen]), torch.ones(count), torch.tensor(1.0))
        return rows.clone()

    return optimise


def test_splats_that_a_view_does_not_show_stay_whatever_their_momentum(layout, optimise):
    before = optimise(torch.arange(40), torch.ones_like, 5)
    assert torch.equal(before[40:], layout.rows[40:])
    # Of the twenty that face the camera, ten are hidden and get no gradient.
    after = optimise(torch.arange(20), lambda rows: torch.ones_like(rows) * (torch.arange(20) < 10)[:, None], 5)
    assert torch.equal(after[10:], before[10:])
    assert (after[:10, COLOR] < before[:10, COLOR]).all()


@pytest.mark.parametrize("push", [-1e4, 1e4])
def test_no_gradient_takes_a_splat_out_of_range(layout, optimise, push):
    rows = optimise(torch.arange(40), lambda rows: torch.full_like(rows, push), 1000)[:40]
    assert (rows[:, COLOR] == float(push < 0)).all()
    assert ((rows[:, OPACITY] >= 0) & (rows[:, OPACITY] <= 1)).all()
    assert ((rows - layout.rows[:40])[:, OFFSET].abs() <= 1.001 * REACH * layout.sizes[:40, None]).all()


def test_colours_reach_their_target(optimise):
    def gradient_of(rows):
        gradient = torch.zeros_like(rows)
        gradient[:, COLOR] = 10 * (rows[:, COLOR] - wanted)
        return gradient

    wanted = torch.rand(40, 3, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(optimise(torch.arange(40), gradient_of, 400)[:40, COLOR], wanted, atol=0.02, rtol=0)


def test_a_gpu_takes_the_same_steps(gpu):
    torch.manual_seed(0)
    count, vertices = 70, 9
    links = sparse.random_array((count, count), density=0.06, rng=0) + sparse.eye_array(count, k=-1)
    binding = Binding(torch.randint(vertices, (count, 3), dtype=torch.int32), torch.rand(count, 3))
    start = SplatLayout(binding, torch.rand(count, WIDTH), torch.rand(count), sparse.csr_array(links + links.T))
    smoothing, reach, clarity = torch.rand(vertices, WIDTH), 0.05 * torch.rand(vertices, WIDTH), torch.rand(vertices)
    gradients = torch.randn(3, count, WIDTH) * (torch.rand(3, count, 1) < 0.7)

    def optimised(device):
        adam, rows = SplatAdam(to_device(start, device), smoothing, reach), start.rows.to(device, copy=True)
        for gradient in gradients:
            adam.step(rows, *to_device((torch.arange(count), gradient.clone(), clarity, torch.tensor(0.8)), device))
        return to_device([rows, *adam.buffers()], "cpu")

    torch.testing.assert_close(optimised(gpu.device), optimised("cpu"))
