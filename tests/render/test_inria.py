"""The inria back end hands diff-gaussian-rasterization what it expects, and so gets our picture from it.

Without that package and a GPU, a stand-in takes its place. It follows the package's Python interface
and CUDA source (main, 59f5f77), but for the cut at three standard deviations and the gradient at the cap.
"""

import sys
from collections import namedtuple
from types import SimpleNamespace

import pytest
import torch

from splatar.errors import SplatarError

from .scenes import KINDS, Backend, scene

PACKAGE = "diff_gaussian_rasterization"
FIELDS = "image_height image_width tanfovx tanfovy bg scale_modifier viewmatrix projmatrix sh_degree campos"
FIELDS += " prefiltered debug"


def stand_in(settings):
    def rasterizer(means3D, means2D, opacities, colors_precomp, cov3D_precomp):
        given = means3D, means2D, opacities, colors_precomp, cov3D_precomp
        assert [x.shape for x in given] == [(len(means3D), columns) for columns in (3, 3, 1, 3, 6)]
        matrices = settings.viewmatrix, settings.projmatrix, settings.bg
        assert all(x.dtype == torch.float32 and not x.is_cpu for x in (*given, *matrices, settings.campos))
        image = blend(settings, *(x.cpu().double() for x in (*given, *matrices)))
        return image.to(means3D), None

    return rasterizer


def blend(settings, means, _, opacities, colors, packed, view, projection, background):
    size = torch.tensor([settings.image_width, settings.image_height])
    tangents = torch.tensor([settings.tanfovx, settings.tanfovy], dtype=torch.float64)
    rows = torch.nn.functional.pad(means, (0, 1), value=1)  # its matrices act on row vectors
    points, clip = rows @ view, rows @ projection
    centres = ((clip[:, :2] / (clip[:, 3:] + 1e-7) + 1) * size - 1) / 2
    slopes = (points[:, :2] / points[:, 2:3]).clamp(-1.3 * tangents, 1.3 * tangents)
    jacobians = torch.cat([torch.eye(2).expand(len(means), 2, 2), -slopes[..., None]], 2)
    jacobians = jacobians * (size / (2 * tangents) / points[:, 2:3])[..., None] @ view[:3, :3].T
    covariances = jacobians @ packed[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].view(-1, 3, 3) @ jacobians.mT + 0.3 * torch.eye(2)
    offsets = torch.cartesian_prod(torch.arange(size[1]), torch.arange(size[0])).flip(1) - centres[:, None]
    alphas = (opacities * (-0.5 * (offsets @ covariances.inverse() * offsets).sum(-1)).exp()).clamp(max=0.99000001)
    order = points[:, 2].argsort(stable=True)
    alphas = alphas.where((alphas >= 1 / 255) & (points[:, 2:3] > 0.2), 0)[order]
    after = (1 - alphas).cumprod(0)
    weights = (alphas * after / (1 - alphas)).where(after >= 1e-4, 0)
    return (colors[order].T @ weights + background[:, None] * (1 - weights.sum(0))).view(3, size[1], size[0])


@pytest.mark.parametrize(
    ("kind", "channels", "antialias", "more_fields"),
    [("general", 3, False, ""), ("isotropic", 2, True, " antialiasing"), ("axes", 4, True, "")],
)
def test_the_stand_in_gives_our_values_and_gradients(gpu, monkeypatch, kind, channels, antialias, more_fields):
    settings = namedtuple("Settings", FIELDS + more_fields)
    package = SimpleNamespace(GaussianRasterizationSettings=settings, GaussianRasterizer=stand_in)
    monkeypatch.setitem(sys.modules, PACKAGE, package)
    inputs = scene(kind, 60, channels, size=(35, 22))
    inputs["means"][0] = torch.nan
    inputs["means"][1] = (inputs["viewmat"].inverse() @ torch.tensor([0, 0, 0.1, 1]))[:3]  # nearer than its own limit
    inputs["opacities"][1] = 0.3
    Backend("inria", gpu.device).assert_matches_reference(inputs, antialias=antialias)


@pytest.mark.parametrize("kind", KINDS)
def test_the_package_itself_gives_our_picture(gpu, kind):
    pytest.importorskip(PACKAGE)
    actual, expected = Backend("inria", gpu.device).run(scene(kind)), Backend("reference").run(scene(kind))
    for name in "image", "alpha":
        assert (actual[name] - expected[name]).abs().max() < 0.03  # it leaves out what is fainter than 1.1%


def test_its_absence_is_explained(gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, PACKAGE, None)
    with pytest.raises(SplatarError, match="needs diff-gaussian-rasterization"):
        Backend("inria", gpu.device).draw(scene("general"))
