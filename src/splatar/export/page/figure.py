"""The avatar's arrays as the page needs them, each no more exact than the picture shows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.avatar.rows import AXES, COLOR, OFFSET, OPACITY
from splatar.avatar.surface import SurfaceFrames
from splatar.body.model import BodyModel, pose_features
from splatar.export.page.payload import Packed, shortened
from splatar.formats.motion import Pose
from splatar.formats.shapes import CARICATURE
from splatar.formats.skeleton import JOINT

_SHAPE_STEP, _CORRECTIVE_STEP = 2e-5, 1e-4  # metres
# SMPL-X has five million pairs of a pose feature and a vertex. Those that matter most fit the page's size and speed.
_CORRECTIVE_PAIRS = 500_000
_FRAME_BITS = 11
_SPLAT_STEPS = {"offsets": 1 / 64, "diagonals": 1 / 64, "shears": 1 / 64, "colors": 1 / 160, "opacities": 1 / 64}


def pack_rig(avatar: Avatar) -> dict[str, Any]:
    body, rig = avatar.body, avatar.body.rig
    by_expression = rig.joint_expression_basis
    if by_expression is None:
        by_expression = torch.zeros(len(rig.expression_names), *body.joints.shape)
    by_shape = [(body.displaced(shape).joints - body.joints)[None] for shape in avatar.blend_shapes.values()]
    return {
        "parents": rig.parents.tolist(),
        "joints": Packed(body.joints),
        "jointMoves": Packed(torch.cat([by_expression, *by_shape]).flatten()),
        "bindToZero": Packed(rig.bind_to_zero.flatten()),
        "twists": [
            {"joint": int(joint), "axis": axis.tolist(), "share": float(share)}
            for joint, axis, share in zip(rig.twist_joints, rig.twist_axes, rig.twist_shares, strict=True)
        ],
        "jaw": JOINT["jaw"],
        "jawToExpression": Packed(rig.jaw_to_expression),
        "restFeatures": Packed(pose_features(rig.at_rest())[: 0 if body.pose_basis is None else None]),
    }


def pack_mesh(avatar: Avatar) -> dict[str, Any]:
    """Its morph targets are the expressions, the blend shapes, then the pose features' changes from the rest pose."""
    body = avatar.body
    frames = SurfaceFrames.of(body.template, body.faces)
    vertices, bones = body.weights.nonzero().T
    targets = [_pack_target(moves, _SHAPE_STEP) for moves in (*body.expression_basis, *avatar.blend_shapes.values())]
    return {
        "template": Packed(body.template + body.pose_offsets(body.rig.at_rest())),
        "targets": targets + [_pack_target(moves, _CORRECTIVE_STEP) for moves in _main_correctives(body)],
        "weightStarts": Packed(
            torch.searchsorted(vertices.contiguous(), torch.arange(len(body.template) + 1)), 1, True
        ),
        "weightBones": Packed(bones, 1),
        "weights": Packed(body.weights[vertices, bones]),
        "edgeStarts": Packed(frames.starts, 1, running=True),
        "neighbours": Packed(frames.neighbours, 1, running=True),
        "slopes": Packed(shortened(np.asarray(frames.slopes), _FRAME_BITS)),
        "inverseFrames": Packed(shortened(np.asarray(frames.inverse).reshape(-1, 9), _FRAME_BITS)),
        "shading": Packed(avatar.shading, 1 / 512, running=True),
    }


def pack_splats(avatar: Avatar) -> dict[str, Any]:
    """A splat's offset and axes are in units of its size. The axes are its covariance's Cholesky factor."""
    corners = avatar.binding.corners
    order = torch.from_numpy(np.lexsort(corners.numpy().T[::-1]))
    log_sizes = (8 * avatar.rows[order, AXES].norm(dim=1).clamp(min=1e-6).log2()).round() / 8
    natural = _splat_numbers(avatar.rows[order], log_sizes)
    packed: dict[str, Any] = {
        "corners": Packed(corners[order], 1, running=True),
        "barycentric": Packed(avatar.binding.barycentric[order, 1:], 1 / 4096),
        "logSizes": Packed(log_sizes, 1 / 8, running=True),
        **{name: Packed(natural[name], step, running=name == "colors") for name, step in _SPLAT_STEPS.items()},
    }
    if avatar.retouch is not None:
        full = _splat_numbers(avatar.rows_at({CARICATURE: 1})[order], log_sizes)
        changes = {name: Packed(full[name] - natural[name], step) for name, step in _SPLAT_STEPS.items()}
        packed["retouch"] = {"shape": list(avatar.blend_shapes).index(CARICATURE), **changes}
    return packed


def _splat_numbers(rows: Tensor, log_sizes: Tensor) -> dict[str, Tensor]:
    units = rows[:, AXES].view(-1, 3, 3) / log_sizes.exp2()[:, None, None]
    factors = torch.linalg.cholesky(units @ units.mT + 1e-5 * torch.eye(3))
    return {
        "offsets": rows[:, OFFSET] / log_sizes.exp2()[:, None],
        "diagonals": factors.diagonal(dim1=1, dim2=2),
        "shears": factors[:, [1, 2, 2], [0, 0, 1]],
        "colors": rows[:, COLOR],
        "opacities": rows[:, OPACITY],
    }


def _pack_target(moves: Tensor, step: float) -> dict[str, Packed]:
    moved = (moves.abs() > step / 2).any(1).nonzero()[:, 0]
    return {"vertices": Packed(moved, 1, running=True), "moves": Packed(moves[moved], step, running=True)}


def _main_correctives(body: BodyModel) -> list[Tensor]:
    """A (V, 3) for each pose feature, zero but for the pairs that move furthest within the joints' limits."""
    if body.pose_basis is None:
        return []
    rest, (lowest, highest) = body.rig.at_rest(), body.rig.pose_limits
    shares = torch.rand(256, *lowest.shape, generator=torch.Generator().manual_seed(0))
    changes = pose_features(Pose(lowest.lerp(highest, shares), rest.translation, rest.expression)) - pose_features(rest)
    reach = body.pose_basis.norm(dim=-1) * changes.square().mean(0).sqrt()[:, None]
    least = float(np.quantile(reach, max(0, 1 - _CORRECTIVE_PAIRS / reach.numel())))
    return list(body.pose_basis * (reach >= least)[..., None])
