"""The face's texture, from a picture of the avatar.

A face's splats are often larger than its triangles, and draw an eye or a lip together from several surfaces. Only the
view from the front, in which they were trained, shows it as it should be.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.geometry.cameras import transform
from splatar.geometry.meshes import vertex_normals
from splatar.render.triangles import Fragments, interpolate, rasterize_triangles

_SIDE = 768  # pixels
_SLANT = (0.2, 0.55)  # the cosines to the camera between which the picture fades in
_HIDDEN = 0.002  # metres behind the nearest surface
_BAND = 1024  # rows of the texture at a time, which bounds the memory


def paint_portrait(avatar: Avatar, texels: Tensor, image: np.ndarray) -> None:
    """Over the (H, W, 4) uint8 `image`, in which the faces' corners lie at (F, 3, 2) `texels`."""
    body, rest = avatar.body, avatar.pose()
    camera, posed = avatar.camera(rest, _SIDE, _SIDE, body.regions["head"]), avatar.posed_mesh(rest)
    colour, alpha = avatar.render(rest, camera)
    nearest = rasterize_triangles(posed, body.faces, camera.viewmat, camera.K, _SIDE, _SIDE).depth
    picture = torch.cat([colour / alpha[..., None].clamp(min=1e-3), nearest.nan_to_num(posinf=100)[..., None]], 2)

    facing = (vertex_normals(posed, body.faces) * F.normalize(camera.position - posed)).sum(1)
    eyes = body.regions["eyes"] | body.regions["eye_cavity"]
    shares = ((facing - _SLANT[0]) / (_SLANT[1] - _SLANT[0])).clamp(0, 1).maximum(eyes) * (body.regions["face"] | eyes)
    values = torch.cat(
        [camera.project(posed) / (_SIDE / 2) - 1, transform(camera.viewmat, posed)[:, 2:], shares[:, None]], 1
    )
    painted = shares[body.faces].amax(1) > 0
    corners, values = F.pad(texels[painted].flatten(0, 1), (0, 1), value=1), values[body.faces[painted].flatten()]
    faces = torch.arange(len(corners)).view(-1, 3)

    for top in range(0, len(image), _BAND):
        band = torch.from_numpy(image[top : top + _BAND])
        shift = torch.tensor([[1.0, 0, 0], [0, 1, -top], [0, 0, 1]])
        fragments = rasterize_triangles(corners, faces, torch.eye(4), shift, band.shape[1], len(band))
        covered = (fragments.face >= 0).nonzero(as_tuple=True)
        only = Fragments(*(part[covered][None] for part in fragments))
        places, depths, weights = interpolate(values, faces, only)[0].split([2, 1, 1], 1)
        seen = F.grid_sample(picture.permute(2, 0, 1)[None], places[None, None], align_corners=False)[0, :, 0].T
        weights = weights * (depths < seen[:, 3:] + _HIDDEN)
        colours = band[covered][:, :3].float().lerp(255 * seen[:, :3].clamp(0, 1), weights)
        band[..., :3][covered] = colours.round().byte()
