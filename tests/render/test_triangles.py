"""The triangle rasteriser agrees with ray casting, leaves no cracks and has correct gradients."""

import pytest
import torch

from splatar.errors import SplatarError
from splatar.formats.tensors import to_device
from splatar.render.conventions import NEAR
from splatar.render.triangles import interpolate, rasterize_triangles, track_vertices

WIDTH, HEIGHT = 53, 41
K = torch.tensor([[40.0, 0, 25], [0, 44, 19], [0, 0, 1]], dtype=torch.float64)
VIEWMAT = torch.tensor([[0.8, 0, 0.6, 0.1], [0, 1, 0, -0.2], [-0.6, 0, 0.8, 1.5], [0, 0, 0, 1]], dtype=torch.float64)


def on(device, function, *arguments):
    return to_device(function(*to_device(arguments, device)), "cpu")


def soup(seed, count=25):
    """Triangles of both windings, some of them crossing the camera's plane."""
    generator = torch.Generator().manual_seed(seed)
    centres = torch.randn(count, 1, 3, generator=generator, dtype=torch.float64)
    corners = centres + 0.6 * torch.randn(count, 3, 3, generator=generator, dtype=torch.float64)
    return corners.flatten(0, 1), torch.arange(3 * count).view(-1, 3)


def cast_rays(vertices, faces):
    """Solve a + s (b - a) + t (c - a) = z ray for every pixel and face."""
    a, b, c = (vertices @ VIEWMAT[:3, :3].T + VIEWMAT[:3, 3])[faces].unbind(1)
    v, u = torch.meshgrid(torch.arange(HEIGHT) + 0.5, torch.arange(WIDTH) + 0.5, indexing="ij")
    rays = torch.stack([u, v, torch.ones_like(u)], -1).double() @ K.inverse().T
    system = torch.stack(torch.broadcast_tensors(a - b, a - c, rays[:, :, None]), -1)
    s, t, z = torch.linalg.solve(system, a.expand(HEIGHT, WIDTH, -1, -1)[..., None])[..., 0].unbind(-1)
    depth, face = z.where((s >= 0) & (t >= 0) & (s + t <= 1) & (z >= NEAR), torch.inf).min(-1)
    weights = torch.stack([1 - s - t, s, t], -1).take_along_dim(face[..., None, None], 2)[:, :, 0]
    hit = depth.isfinite()
    return face.where(hit, -1), weights * hit[..., None], depth


@pytest.mark.parametrize("seed", range(5))
def test_fragments_match_ray_casting(device, seed):
    vertices, faces = soup(seed)
    fragments = on(device, rasterize_triangles, vertices, faces, VIEWMAT, K, WIDTH, HEIGHT)
    tracked = on(device, track_vertices, vertices, faces, VIEWMAT, K, fragments)
    expected = cast_rays(vertices, faces)
    assert len(fragments.face.unique()) > 2
    torch.testing.assert_close(tuple(fragments), expected, atol=1e-6, rtol=1e-6)
    torch.testing.assert_close(tuple(tracked), expected, atol=1e-6, rtol=1e-6)


def test_a_room_around_the_camera_covers_every_pixel(device):
    vertices = torch.cartesian_prod(*[torch.tensor([-3.0, 3.0], dtype=torch.float64)] * 3)
    walls = torch.tensor([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]])
    faces = torch.cat([walls[:, [0, 1, 2]], walls[:, [0, 2, 3]]])
    wide = K * torch.tensor([[0.2, 1, 1], [1, 0.2, 1], [1, 1, 1]])
    fragments = on(device, rasterize_triangles, vertices, faces, VIEWMAT, wide, WIDTH, HEIGHT)
    on_walls = on(device, interpolate, vertices, faces, fragments).abs().amax(-1)
    torch.testing.assert_close(on_walls, torch.full_like(on_walls, 3), atol=1e-5, rtol=0)


def test_edges_and_corners_on_pixel_centres_leave_no_cracks(device):
    side = 16
    grid = torch.cartesian_prod(*[torch.arange(side) * 4 - 3.5] * 2).double()
    z = 1 + torch.rand(len(grid), 1, generator=torch.Generator().manual_seed(0)).double()
    vertices = torch.cat([grid * z, z], -1) @ K.inverse().T
    corner = torch.arange(side * side).view(side, side)[:-1, :-1].reshape(-1, 1)
    faces = (corner[..., None] + torch.tensor([[0, 1, side], [1, side, side + 1]])).view(-1, 3)
    fragments = on(device, rasterize_triangles, vertices, faces, torch.eye(4), K, WIDTH, HEIGHT)
    assert (fragments.face >= 0).all()


def test_gradients_match_finite_differences(device):
    vertices, faces = soup(1, count=5)
    fragments = on(device, rasterize_triangles, vertices, faces, VIEWMAT, K, WIDTH, HEIGHT)
    assert (fragments.face >= 0).any()

    def draw(vertices, attributes):
        tracked = on(device, track_vertices, vertices, faces, VIEWMAT, K, fragments)
        return on(device, interpolate, attributes, faces, tracked)

    inputs = (vertices.clone().requires_grad_(), vertices.sin().requires_grad_())
    assert torch.autograd.gradcheck(draw, inputs, fast_mode=True)


@pytest.mark.parametrize("faces", [[], [[0, 0, 1]], [[0, 1, 2]], [[0, 1, 3]]])
def test_missing_and_degenerate_faces_draw_nothing(device, faces):
    vertices = torch.tensor([[0, 0, 1], [1, 0, 1], [torch.nan, 1, 1], [0, torch.inf, 1]])
    faces = torch.tensor(faces, dtype=torch.long).view(-1, 3)
    fragments = on(device, rasterize_triangles, vertices, faces, torch.eye(4), K, WIDTH, HEIGHT)
    assert (fragments.face == -1).all() and fragments.depth.isinf().all()
    assert on(device, interpolate, vertices, faces, fragments).equal(torch.zeros(HEIGHT, WIDTH, 3))


def test_a_face_with_an_unknown_vertex_is_refused(device):
    with pytest.raises(SplatarError, match="vertex"):
        on(device, rasterize_triangles, torch.zeros(3, 3), torch.tensor([[0, 1, 3]]), VIEWMAT, K, 8, 8)


def test_after_one_call_a_gpu_draws_without_waiting_and_in_a_graph(gpu):
    vertices, faces, viewmat, intrinsics = to_device((*soup(0, count=5), VIEWMAT, K), gpu.device)

    def draw(vertices, faces=faces, camera=(viewmat, intrinsics)):
        leaf = vertices.detach().requires_grad_()
        fragments = track_vertices(leaf, faces, *camera, rasterize_triangles(leaf, faces, *camera, 30, 20))
        image = interpolate(leaf.sin(), faces, fragments)
        return image.detach(), torch.autograd.grad(image.sum(), leaf)[0]

    draw(vertices)
    results, replay = gpu.capture(lambda: draw(vertices))
    vertices.copy_(soup(1, count=5)[0])
    replay()
    expected = draw(*soup(1, count=5), (VIEWMAT, K))
    assert expected[1].any()
    torch.testing.assert_close(to_device(results, "cpu"), expected)
