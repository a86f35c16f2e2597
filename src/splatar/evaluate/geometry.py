"""ExAvatar's Table B: the avatar's mask, depth and normals against a true depth map."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.evaluate.scores import Values
from splatar.formats.motion import Pose
from splatar.geometry.cameras import Camera, transform
from splatar.geometry.meshes import vertex_normals

_STEEPEST = 10  # a slope beyond this is a jump from one surface to another


def render_geometry(avatar: Avatar, pose: Pose, camera: Camera) -> tuple[Tensor, Tensor, Tensor]:
    """(H, W) alpha, (H, W) depth in metres and (H, W, 3) camera-space normals, blended from the splats' centres."""
    splats, chosen = avatar.splats(pose, camera)
    normals = avatar.binding.blend(vertex_normals(avatar.posed_mesh(pose), avatar.body.faces))[chosen]
    channels = torch.cat([transform(camera.viewmat, splats.means)[:, 2:], normals @ camera.viewmat[:3, :3].T], 1)
    image, alpha = splats._replace(colors=channels).draw(camera)
    return alpha, image[..., 0] / alpha.clamp(min=1e-6), F.normalize(image[..., 1:], dim=-1)


def depth_normals(depth: Tensor, K: Tensor) -> tuple[Tensor, Tensor]:
    """(H, W, 3) normals of an (H, W) depth map that is 0 off the surface, and (H, W) where they are defined."""
    rows, columns = torch.meshgrid(*(torch.arange(side).to(depth) + 0.5 for side in depth.shape), indexing="ij")
    points = depth[..., None] * (torch.stack([columns, rows, torch.ones_like(rows)], -1) @ K.inverse().T)
    down, across = torch.gradient(points, dim=(0, 1))
    gentle = torch.maximum(down[..., 2].abs(), across[..., 2].abs()) < _STEEPEST * depth / K[0, 0]
    return F.normalize(down.cross(across, dim=-1), dim=-1), gentle


def geometry_scores(avatar: Avatar, pose: Pose, camera: Camera, true_depth: np.ndarray) -> Values | None:
    """Depth and normals count where both cover a pixel. None if that is nowhere."""
    alpha, depth, normals = render_geometry(avatar, pose, camera)
    truth = torch.from_numpy(true_depth).to(depth)
    true_normals, defined = depth_normals(truth, camera.K)
    ours, theirs = alpha > 0.5, truth > 0
    if not (ours & defined).any():
        return None
    return {
        "iou": float((ours & theirs).sum() / (ours | theirs).sum()),
        "depth_mm": 1000 * float((depth - truth)[ours & theirs].abs().mean()),
        "normals": float((normals * true_normals).sum(-1)[ours & defined].mean()),
    }
