"""A skirt as part of the body's mesh: a lined tube that is sewn to the hips and follows both legs."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.fit.outline import Silhouette
from splatar.formats.skeleton import JOINT, SIDES
from splatar.geometry.meshes import vertex_normals

SKIRT = "skirt"  # the region of the outer wall and the hem
UNDER_SKIRT = "under_skirt"  # the region of the lining, and of the body that the skirt hides
_COLUMNS = 48
_ROW_SPACING = 0.03  # metres, as are the next three
_TOP = 0.06  # above the hip joints
_THICKNESS = 0.012
_SLIMMING = 0.02  # of the hidden legs, so that they stay inside the cloth in a stride
_HANGING = 0.55  # the pelvis's greatest share at the back, which hangs while a thigh lifts the front
_BACKSWING = 0.6  # radians: a leg may go this far back before it shows through the cloth
_PANEL = 0.55  # the sine of the angle from the middle at which the cloth follows one leg alone


def around(columns: int) -> Tensor:
    """(N, 3) level unit directions, from the front round by the left."""
    angles = 2 * torch.pi * torch.arange(columns) / columns
    return torch.stack([angles.sin(), torch.zeros(columns), angles.cos()], 1)


def girdle(points: Tensor, height: float, columns: int) -> Tensor:
    """(N, 3): a string pulled tight round those of the (P, 3) points that lie near `height`."""
    distances, directions = (points[:, 1] - height).abs(), around(columns)
    slab = points[distances < distances.min() + 0.025]
    centre = torch.tensor([0, height, float(slab[:, 2].amin() + slab[:, 2].amax()) / 2])
    extents = ((slab - centre) @ directions.T).amax(0)
    return centre + directions * (extents / (directions @ directions.T).clamp(min=1e-3)).amin(1, keepdim=True)


def tube_faces(rows: int, columns: int) -> Tensor:
    """(F, 3) over a grid whose columns run as in `around`. They face outwards where its rows descend."""
    grid = torch.arange(rows * columns).view(rows, columns)
    a, b, c, d = grid[:-1], grid[1:], grid[1:].roll(-1, 1), grid[:-1].roll(-1, 1)
    return torch.stack([a, b, c, a, c, d], -1).view(-1, 3)


def trunk_and_legs(body: BodyModel) -> Tensor:
    """(V,) the vertices that a skirt could wrap."""
    upper = [JOINT[name] for name in ("neck", "left_collar", "right_collar")]
    return (body.weights @ body.rig.lineage[:, upper].sum(1) < 0.1) & ~body.regions["feet"]


def plain_skirt(body: BodyModel, hem: float, flare: float) -> Tensor:
    """The (R, N, 3) wall of a skirt that ends at the bind-pose height `hem`, there `flare` metres off the legs."""
    top, points = float(body.joints[JOINT["left_hip"], 1]) + _TOP, body.template[trunk_and_legs(body)]
    drops = torch.linspace(0, 1, round((top - hem) / _ROW_SPACING) + 1)
    rings = torch.stack([girdle(points, top + drop * (hem + _THICKNESS - top), _COLUMNS) for drop in drops.tolist()])
    # Cloth falls straight from the widest place above it.
    centre, outwards = rings[0].mean(0) * torch.tensor([0, 0, 1]), around(_COLUMNS)
    radii = (rings - centre)[..., ::2].norm(dim=-1).cummax(0).values + 0.002 + flare * drops[:, None]
    return centre + radii[..., None] * outwards + rings * torch.tensor([0, 1, 0])


def with_skirt(body: BodyModel, wall: Tensor) -> BodyModel:
    """The body with more vertices: the (R, N, 3) bind-pose `wall`, top row first, then a hem and a lining."""
    count, (rows, columns, _) = len(body.template), wall.shape
    inwards, down = -_THICKNESS * around(columns), torch.tensor([0, -_THICKNESS, 0])
    # The lining is never filmed, so its splats are large: it keeps well inside the wall.
    lining = wall + inwards * torch.arange(rows, 0, -1).clamp(max=3)[:, None, None]
    grid = torch.cat([wall, wall[-1:] + inwards / 2 + down, lining.flip(0)[:-1]])
    points, indices = grid.flatten(0, 1), torch.arange(len(grid) * columns).view(-1, columns)
    wrapped = trunk_and_legs(body)

    def nearest(places: Tensor) -> Tensor:
        return wrapped.nonzero()[torch.cdist(places, body.template[wrapped]).argmin(1), 0]

    seam = nearest(wall[0] + torch.tensor([0, _ROW_SPACING, 0]))
    faces = torch.cat([seam, count + indices.flatten()])[tube_faces(len(grid) + 1, columns)]
    proper = (faces != faces.roll(1, 1)).all(1)

    top, hem = wall[0, :, 1].mean(), wall[-1, :, 1].amax()
    heights, beside = body.template[:, 1], nearest(points)
    depth = wrapped * _smoothstep((top - heights) / 0.06) * _smoothstep((heights - hem - 0.03) / 0.12)
    slim = body.template - _SLIMMING * depth[:, None] * vertex_normals(body.template, body.faces)
    outer = indices.flatten() < (rows + 1) * columns
    regions = {name: F.pad(region, (0, len(points))) for name, region in body.regions.items()}
    regions[SKIRT] = F.pad(outer, (count, 0))
    regions[UNDER_SKIRT] = torch.cat([wrapped & (heights < top) & (heights > hem), ~outer])
    behind = wall[-1, columns // 2]
    slack = (body.template[nearest(behind[None]), 2] - behind[2]) / (top - hem)  # radians
    hanging = float((slack / _BACKSWING).clamp(0, _HANGING))
    sources = body.landmarks.sources
    return replace(
        body,
        template=torch.cat([slim, points]),
        faces=torch.cat([body.faces, faces[proper]]),
        corner_uvs=torch.cat([body.corner_uvs, _corner_uvs(len(grid) + 1, columns)[proper]]),
        weights=torch.cat([body.weights, _weights(body, grid, body.weights[nearest(wall[0])], hanging)]),
        shape_basis=torch.cat([body.shape_basis, body.shape_basis[:, beside]], 1),
        expression_basis=F.pad(body.expression_basis, (0, 0, 0, len(points))),
        pose_basis=None if body.pose_basis is None else F.pad(body.pose_basis, (0, 0, 0, len(points))),
        whole_body_landmarks=None,
        joint_regressor=None,
        mirror=torch.cat([body.mirror, count + indices.flip(1).roll(1, 1).flatten()]),
        regions=regions,
        landmarks=replace(body.landmarks, sources=sources + len(points) * (sources >= count)),
    )


def hem_height(body: BodyModel) -> float | None:
    """Metres from the soles up to the hem in a relaxed stand; None without a skirt."""
    if SKIRT not in body.regions:
        return None
    heights = body.posed(body.template, body.joints, body.rig.at_rest())[:, 1]
    return float(heights[body.regions[SKIRT]][-_COLUMNS:].mean() - heights[body.regions["feet"]].min())


def outer_silhouette(body: BodyModel) -> Silhouette:
    """That of a clothed body, which nothing under a skirt may draw."""
    whole = Silhouette.of(body, clothed=True)
    if UNDER_SKIRT not in body.regions:
        return whole
    kept = ~body.regions[UNDER_SKIRT][whole.candidates]
    return replace(whole, candidates=whole.candidates[kept], normals=whole.normals[kept], girth=whole.girth[kept])


def _weights(body: BodyModel, grid: Tensor, waist: Tensor, hanging: float) -> Tensor:
    """(R * N, B): from the (N, B) `waist`'s to the thighs', and below the knees to the shins'."""
    heights, bones = grid[..., 1:2], torch.eye(len(body.joints))
    bent = _smoothstep((body.joints[JOINT["left_knee"], 1] + 0.02 - heights) / 0.25)
    left, right = (bones[JOINT[f"{side}_hip"]].lerp(bones[JOINT[f"{side}_knee"]], bent) for side in SIDES)
    leftwards, _, forwards = around(grid.shape[1]).split(1, 1)
    legs = right.lerp(left, _smoothstep(0.5 + leftwards / (2 * _PANEL)))
    legs = legs.lerp(bones[JOINT["pelvis"]], hanging * _smoothstep((1 - forwards) / 2))
    waist = (waist.roll(1, 0) + waist + waist.roll(-1, 0)) / 3
    return waist.lerp(legs, _smoothstep((heights[0] - heights) / 0.2)).flatten(0, 1)


def _corner_uvs(rows: int, columns: int) -> Tensor:
    """(F, 3, 2) for `tube_faces`, in the unit square to the right of the body's."""
    faces = tube_faces(rows, columns)
    column = faces % columns
    column = column + columns * (column < column.amax(1, keepdim=True) - 1)
    return torch.stack([1 + column / columns, 1 - faces // columns / (rows - 1)], -1)


def _smoothstep(values: Tensor) -> Tensor:
    t = values.clamp(0, 1)
    return t * t * (3 - 2 * t)
