"""The PLY file has 3D Gaussian Splatting's layout, its harmonics are SciPy's, and layers hide each other by depth."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.special import sph_harm_y

from splatar.errors import SplatarError
from splatar.formats.ply import plain_harmonics
from splatar.geometry.cameras import Camera, intrinsics, look_at
from splatar.scene.harmonics import basis
from splatar.scene.model import Scene


def random_scene(coefficients, count=7):
    random = torch.Generator().manual_seed(0)
    means, quats, scales, harmonics = (
        torch.randn(count, *shape, generator=random) for shape in ((3,), (4,), (3,), (coefficients, 3))
    )
    return Scene(means, F.normalize(quats, dim=1), scales.exp(), torch.rand(count, generator=random), harmonics)


@pytest.mark.parametrize("coefficients", [1, 4, 16])
def test_a_saved_scene_comes_back(tmp_path, coefficients):
    scene = random_scene(coefficients)
    scene.save(tmp_path / "salle à manger.PLY")
    torch.testing.assert_close(vars(Scene.load(tmp_path / "salle à manger.PLY")), vars(scene))


def test_the_file_has_the_standard_62_floats(tmp_path):
    scene = random_scene(16)
    scene.save(tmp_path / "scene.ply")
    header, _, body = (tmp_path / "scene.ply").read_bytes().partition(b"end_header\n")
    lines = [line for line in header.decode().splitlines() if not line.startswith("comment")]
    names = ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", *(f"f_rest_{k}" for k in range(45))]
    names += ["opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    assert lines == ["ply", "format binary_little_endian 1.0", "element vertex 7"] + [
        f"property float {name}" for name in names
    ]
    table = dict(zip(names, torch.tensor(np.frombuffer(body, "<f4").reshape(7, 62).T), strict=True))
    torch.testing.assert_close(table["f_rest_16"], -scene.harmonics[:, 2, 1])
    torch.testing.assert_close(table["opacity"].sigmoid(), scene.opacities)
    torch.testing.assert_close(table["scale_1"].exp(), scene.scales[:, 1])


def test_the_file_is_the_same_scene_with_y_down(tmp_path):
    scene = random_scene(16)
    scene.save(tmp_path / "scene.ply")
    table = torch.tensor(np.frombuffer((tmp_path / "scene.ply").read_bytes()[-7 * 62 * 4 :], "<f4").reshape(7, 62))
    means, _, base, rest, opacities, scales, quats = table.split([3, 3, 3, 45, 1, 3, 4], 1)
    harmonics = torch.cat([base[:, None], rest.view(7, 3, 15).mT], 1)
    stored = Scene(means, quats, scales.exp(), opacities[:, 0].sigmoid(), harmonics)
    viewmat, K = look_at(torch.tensor([3.0, 4, 5]), torch.zeros(3)), intrinsics(20, 16, 16)
    turned = viewmat * torch.tensor([1, -1, -1, 1])
    torch.testing.assert_close(stored.render(Camera(turned, K, 16, 16)), scene.render(Camera(viewmat, K, 16, 16)))


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:40], lambda data: b"", bytes.upper])
def test_a_damaged_file_gets_one_sentence(tmp_path, damage):
    path = tmp_path / "scene.ply"
    random_scene(4).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SplatarError, match="is damaged"):
        Scene.load(path)


def test_the_harmonics_are_scipys():
    directions = F.normalize(random_scene(1, 50).means.double(), dim=1)
    x, y, z = directions.numpy().T
    expected = []
    for degree in range(4):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x))
            expected.append((math.sqrt(2) if order else 1) * (value.imag if order < 0 else value.real))
    np.testing.assert_allclose(basis(directions, 16).T, expected, atol=1e-12)


@pytest.mark.parametrize(("depth", "seen"), [(1.0, (1, 0, 0)), (1.9, (0, 1, 0)), (3.0, (0, 1, 0))])
def test_only_what_is_well_in_front_hides_the_person(depth, seen):
    camera, red = Camera(torch.eye(4), intrinsics(8, 8, 8), 8, 8), plain_harmonics(torch.eye(3)[:1])
    wall = Scene(torch.tensor([[0, 0, depth]]), torch.eye(4)[:1], torch.full((1, 3), 30.0), torch.ones(1), red)
    green = torch.eye(3)[1].expand(8, 8, 3)
    image, _ = wall.around(green, torch.ones(8, 8), torch.tensor([[0, 0, 2.0]]), camera)
    torch.testing.assert_close(image[4, 4], torch.tensor(seen).float(), atol=0.011, rtol=0)
