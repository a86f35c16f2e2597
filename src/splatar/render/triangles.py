"""A z-buffer triangle rasteriser, on the device of the vertices. `formulas/faces.py` has its mathematics."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from splatar.errors import SplatarError
from splatar.render import gpu
from splatar.render.cpu import triangles
from splatar.render.splats import expect_size

_checked = WeakIdKeyDictionary()  # a GPU's faces, and the number of vertices that they were checked against


class Fragments(NamedTuple):
    """The nearest triangle at each pixel centre."""

    face: Tensor  # (H, W) int64, -1 where empty
    barycentric: Tensor  # (H, W, 3) perspective-correct, zero where empty
    depth: Tensor  # (H, W) camera z in metres, inf where empty


def rasterize_triangles(
    vertices: Tensor,  # (V, 3) world
    faces: Tensor,  # (F, 3)
    viewmat: Tensor,  # (4, 4) world to camera
    K: Tensor,  # (3, 3)
    width: int,
    height: int,
) -> Fragments:
    """Draw both sides of every triangle. Not differentiable: see `track_vertices`."""
    expect_size(width, height)
    _check_faces(faces, len(vertices))
    points = _homogeneous(*(x.detach().to(vertices.device, torch.float64) for x in (vertices, viewmat, K)))
    draw = triangles.draw if vertices.is_cpu else gpu.checked_kernels(vertices.device).triangles
    face, weights, depth = draw(
        points.contiguous(), faces.to(vertices.device, torch.long).contiguous(), int(width), int(height)
    )
    return Fragments(face, weights.to(vertices), depth.to(vertices))


def _check_faces(faces: Tensor, vertices: int) -> None:
    if faces.ndim != 2 or faces.shape[1] != 3:
        raise SplatarError(f"`faces` must have shape (any, 3), not {tuple(faces.shape)}.")
    if faces.is_cpu or _checked.get(faces) != vertices:  # it waits for a GPU, whose kernel stays in bounds anyway
        if faces.numel() and not 0 <= faces.min() <= faces.max() < vertices:
            raise SplatarError("A face names a vertex that the mesh does not have.")
        _checked[faces] = vertices


def interpolate(attributes: Tensor, faces: Tensor, fragments: Fragments) -> Tensor:
    """Blend per-vertex `attributes` (V, C) into an image (H, W, C), zero where empty.

    Differentiable in the attributes and in the fragments' barycentric weights.
    """
    pixels, corners = _covered(faces, fragments)
    weights = fragments.barycentric.flatten(0, 1).index_select(0, pixels).to(attributes.dtype)
    if attributes.is_cpu:
        table = attributes.contiguous()
        values = torch.nn.functional.embedding_bag(corners, table, per_sample_weights=weights, mode="sum")
    else:  # on a GPU, the gradient of `embedding_bag` makes the host wait
        values = (_at_corners(attributes, corners, fragments) * weights[..., None]).sum(1)
    return _scatter(values, pixels, fragments, empty=0.0)


def track_vertices(vertices: Tensor, faces: Tensor, viewmat: Tensor, K: Tensor, fragments: Fragments) -> Fragments:
    """The same fragments, with weights and depth differentiable in the vertices and the camera.

    Which face covers a pixel stays fixed, so outlines and occlusions give no gradient.
    """
    pixels, corners = _covered(faces, fragments)
    width = fragments.face.shape[1]
    centres = torch.stack([pixels % width, pixels // width], dim=-1) + 0.5
    points = _at_corners(_homogeneous(vertices, viewmat, K), corners, fragments)
    z = points[..., 2]
    # Measured from the pixel's own ray, the cross products keep their precision in float32.
    x, y = (points[..., :2] - centres[:, None] * z[..., None]).unbind(-1)
    areas = torch.linalg.cross(x, y)
    total = areas.sum(-1, keepdim=True)
    weights = areas / total.where(total != 0, 1)
    depth = (weights * z).sum(-1, keepdim=True)
    return Fragments(
        fragments.face,
        _scatter(weights, pixels, fragments, empty=0.0),
        _scatter(depth, pixels, fragments, empty=torch.inf)[..., 0],
    )


def _homogeneous(vertices: Tensor, viewmat: Tensor, K: Tensor) -> Tensor:
    return (vertices @ viewmat[:3, :3].T + viewmat[:3, 3]) @ K.T


def _covered(faces: Tensor, fragments: Fragments) -> tuple[Tensor, Tensor]:
    """Flat indices (P,) of the covered pixels, and the vertices (P, 3) of their faces.

    A GPU takes all pixels, since counting them would make the host wait. It gives the empty ones
    faces in turn, so that their gradients of zero do not queue at one vertex.
    """
    face = fragments.face.flatten()
    if face.is_cpu or not len(faces):
        pixels = (face >= 0).nonzero()[:, 0]
        return pixels, faces.to(face).index_select(0, face.index_select(0, pixels))
    pixels = torch.arange(len(face), device=face.device)
    return pixels, faces.to(face).index_select(0, face.where(face >= 0, pixels % len(faces)))


def _at_corners(values: Tensor, corners: Tensor, fragments: Fragments) -> Tensor:
    """(P, 3, C), and zero at any empty pixels."""
    gathered = values.index_select(0, corners.flatten()).unflatten(0, corners.shape)
    return gathered if values.is_cpu or not len(corners) else gathered.where(fragments.face.reshape(-1, 1, 1) >= 0, 0)


def _scatter(values: Tensor, pixels: Tensor, fragments: Fragments, empty: float) -> Tensor:
    if len(pixels) < fragments.face.numel():
        blank = values.new_full((fragments.face.numel(), values.shape[1]), empty)
        values = blank.index_copy_(0, pixels, values)
    elif not values.is_cpu:
        values = values.where(fragments.face.reshape(-1, 1) >= 0, empty)
    return values.unflatten(0, fragments.face.shape)
