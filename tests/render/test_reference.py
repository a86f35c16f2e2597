"""Both back ends follow the conventions, checked against closed forms rather than each other."""

import pytest
import torch
from scipy.spatial.transform import Rotation

from splatar.render import rasterize, rasterize_axes

pytestmark = pytest.mark.parametrize("backend", ["reference", "cpu"])
K = torch.tensor([[30.0, 0, 20.5], [0, 33, 16.5], [0, 0, 1]])
WIDTH, HEIGHT = 70, 40


def gaussian(mean, covariance, opacity, antialias=False):
    """One splat's alpha, with the projection's Jacobian from autograd."""

    def pinhole(point):
        return (K @ point)[:2] / point[2]

    jacobian = torch.autograd.functional.jacobian(pinhole, mean)
    sharp = jacobian @ covariance @ jacobian.T
    normal = torch.distributions.MultivariateNormal(pinhole(mean), sharp + 0.3 * torch.eye(2))
    pixels = torch.cartesian_prod(torch.arange(HEIGHT), torch.arange(WIDTH)).flip(1) + 0.5
    density = normal.log_prob(pixels).exp().view(HEIGHT, WIDTH)
    alpha = opacity * density * 2 * torch.pi * (sharp if antialias else normal.covariance_matrix).det().sqrt()
    return alpha.where(alpha >= 1 / 255, 0)


@pytest.mark.parametrize("antialias", [False, True])
def test_one_splat_is_the_projected_gaussian(backend, antialias):
    mean, quat, scales = torch.tensor([2.2, -0.5, 2]), torch.tensor([1, 0.4, -2, 0.7]), torch.tensor([0.3, 0.05, 0.1])
    axes = torch.tensor(Rotation.from_quat(quat.roll(-1).numpy()).as_matrix()).float() * scales
    rest = torch.tensor([0.8]), torch.tensor([[1, 0.5]]), torch.eye(4), K, WIDTH, HEIGHT, backend, antialias
    for (image, alpha), covariance in [
        (rasterize(mean[None], quat[None], scales[None], *rest), axes @ axes.T),
        (rasterize_axes(mean[None], axes[None], *rest), axes @ axes.T),
        (rasterize(mean[None], None, scales[:1], *rest), 0.09 * torch.eye(3)),
    ]:
        expected = gaussian(mean, covariance, 0.8, antialias)
        assert expected.max() > 0.3
        torch.testing.assert_close(alpha, expected)
        torch.testing.assert_close(image, expected[..., None] * torch.tensor([1, 0.5]))


@pytest.mark.parametrize(
    ("opacities", "weights"),
    [
        ([0.5, 0.5, 0.5], [0.5, 0.25, 0.125]),
        ([1.0, 0.5, 0.003], [0.99, 0.005, 0]),  # capped, and too faint
        ([1.0, 1.0, 0.5], [0.99, 0, 0]),  # the second would leave too little light, and ends the pixel
    ],
)
def test_layers_blend_front_to_back(backend, opacities, weights):
    means = torch.tensor([[0.0, 0, 3], [0, 0, 2], [0, 0, 1]])
    splats = means, None, torch.full((3,), 0.1), torch.tensor(opacities).flip(0), torch.eye(3).flip(0)
    image, alpha = rasterize(*splats, torch.eye(4), K, WIDTH, HEIGHT, backend)
    torch.testing.assert_close(image[16, 20], torch.tensor(weights))
    assert alpha[16, 20].item() == pytest.approx(sum(weights), abs=1e-5)
