"""The shapes of the demo person's skin, clothes, shoes and hair. Lengths are metres on the mean body."""

import numpy as np
import torch
from scipy.spatial import ConvexHull
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.demo.layers import Layer, apply, averaging, cut, draped, sphere, subdivided
from splatar.demo.patterns import blob, noise, ramp
from splatar.formats.skeleton import JOINT

_HEM = -0.045
_BUN = (0.0, 0.735, -0.045)
_SLEEVE = 0.15
_CUFF = -0.845
_THIGH = -0.19  # under a skirt there is no skin above this
# The hairline: degrees around the head from the nose towards the left ear, and its height.
_HAIRLINE = (
    *((-180, 0.575), (-140, 0.59), (-112, 0.63), (-98, 0.668), (-84, 0.662), (-74, 0.648), (-62, 0.672), (-42, 0.692)),
    *((-15, 0.708), (8, 0.722), (20, 0.732), (32, 0.718), (48, 0.698), (62, 0.674), (74, 0.648), (84, 0.662)),
    *((98, 0.668), (112, 0.63), (140, 0.59), (180, 0.575)),
)


def dress(body: BodyModel, vertices: Tensor, skirt: Layer | None) -> tuple[dict[str, Layer], Tensor]:
    """The layers of a person with (V, 3) bind-pose vertices, and which of those the first layers consist of.

    Without a `skirt` they wear trousers. Either is the last layer.
    """
    regions, place = body.regions, body.template
    inner = regions["eyes"] | regions["teeth"] | regions["tongue"]
    bare = Layer(vertices, body.faces[~inner[body.faces].any(1)], body.weights, place, torch.zeros_like(place))
    y = place[:, 1]

    loose = 0.007 + 0.013 * ramp(y, 0.25, 0.02) + 0.004 * ramp(_down_arm(body, place), 0.02, _SLEEVE)
    shirt = draped(bare, loose, blur=0.022, snug=ramp(_off_neck(place), 0.05, 0.0))
    shirt = subdivided(cut(shirt, _in_shirt(body, shirt.place)))

    below_waist = (_in_trousers(body, place) > 0.02) & (y > (_THIGH if skirt else _CUFF))
    covered = (_in_shirt(body, place) > 0.03) | below_waist | (y < _CUFF - 0.02)
    layers, sources = _uncovered(body, bare, covered)
    return layers | {
        "shirt": _creased(shirt, 0.0022 * ramp(shirt.place[:, 1], 0.36, 0.1), across=42, along=7),
        **{f"{name}_shoe": _shoe(bare, side) for name, side in (("left", 1), ("right", -1))},
        **_hair(body, bare),
        **({"skirt": skirt} if skirt else {"trousers": _trousers(body, bare)}),
    }, sources


def _trousers(body: BodyModel, bare: Layer) -> Layer:
    y = bare.place[:, 1]
    cloth = draped(bare, 0.006 + 0.016 * ramp(y, -0.3, -0.85), blur=0.018, snug=ramp(y, -0.1, 0.0))
    cloth = subdivided(cut(cloth, _in_trousers(body, cloth.place)))
    return _creased(cloth, 0.002 * ramp(cloth.place[:, 1], -0.1, -0.45), across=14, along=36)


def _down_arm(body: BodyModel, place: Tensor) -> Tensor:
    """(P,) the distance from the shoulder along the upper arm; zero off the arms."""
    shoulder, elbow = body.joints[JOINT["left_shoulder"]], body.joints[JOINT["left_elbow"]]
    folded = torch.cat([place[:, :1].abs(), place[:, 1:]], 1)
    on_arm = (folded[:, 0] > 0.2 + 0.3 * (0.3 - place[:, 1]).clamp(min=0)) & (place[:, 1] > -0.2)
    return on_arm * ((folded - shoulder) @ (elbow - shoulder)) / (elbow - shoulder).norm()


def _off_neck(place: Tensor) -> Tensor:
    """(P,) about the distance outside the neckline."""
    hole = (place - torch.tensor([0, 0.57, 0.05])) / torch.tensor([0.094, 0.128, 0.098])
    return torch.minimum(0.09 * (hole.norm(dim=1) - 1), 0.54 - place[:, 1])


def _in_shirt(body: BodyModel, place: Tensor) -> Tensor:
    return torch.stack([place[:, 1] - _HEM, _off_neck(place), _SLEEVE - _down_arm(body, place)]).amin(0)


def _in_trousers(body: BodyModel, place: Tensor) -> Tensor:
    y = place[:, 1]
    return torch.where(_down_arm(body, place) > 0, -1, torch.minimum(_HEM + 0.04 - y, y - _CUFF))


def _uncovered(body: BodyModel, bare: Layer, covered: Tensor) -> tuple[dict[str, Layer], Tensor]:
    """The skin, eyes and mouth, and the indices of their vertices in the body."""
    regions = body.regions
    eyes = regions["eyes"][body.faces].all(1)
    mouth = (regions["teeth"] | regions["tongue"] | regions["mouth_cavity"])[body.faces].all(1)
    eye_centres = body.joints[torch.where(body.template[:, 0] > 0, JOINT["left_eye"], JOINT["right_eye"])]
    from_eye = body.template - eye_centres
    blur = averaging(body.faces, len(body.template))
    lips = apply(blur @ blur, regions["lips"].float() + regions["mouth_cavity"])
    skin_marks = torch.stack([lips, from_eye.norm(dim=1), apply(blur, regions["nails"].float())], 1)
    flesh = regions["gums"] | regions["tongue"]
    mouth_marks = torch.stack([regions["teeth"] & ~flesh, flesh, regions["mouth_cavity"]], 1).float()
    layers, sources = {}, []
    for name, chosen, marks in (
        ("skin", ~eyes & ~mouth & ~covered[body.faces].all(1), skin_marks),
        ("eyes", eyes, from_eye),
        ("mouth", mouth, mouth_marks),
    ):
        kept, faces = body.faces[chosen].unique(return_inverse=True)
        layers[name] = Layer(bare.vertices[kept], faces, bare.weights[kept], bare.place[kept], marks[kept])
        sources.append(kept)
    return layers, torch.cat(sources)


def _creased(cloth: Layer, depth: Tensor, across: float, along: float) -> Layer:
    x, y, z = cloth.place.T
    folds = noise(across * (x + 0.3 * y), along * y + 8 * z) + noise(across * (z - 0.3 * y), along * y + 8 * x + 50)
    return cloth.raised(depth * folds)


def _shoe(bare: Layer, side: int) -> Layer:
    """The foot's convex hull, rounded, on a sole."""
    foot = ((bare.place[:, 1] < _CUFF + 0.005) & (bare.place[:, 0] * side > 0)).nonzero()[:, 0]
    directions, faces = sphere(40)

    def hull(points: Tensor) -> Tensor:
        points = torch.cat([points, points[points[:, 1] < points[:, 1].min() + 0.025] - torch.tensor([0, 0.012, 0])])
        centre, rays = (points.amin(0) + points.amax(0)) / 2, directions * (points.amax(0) - points.amin(0))
        centre[1:] -= 0.015
        planes = torch.from_numpy(ConvexHull((points - centre).numpy()).equations).float()
        return centre + rays / (rays @ (planes[:, :3] / -planes[:, 3:]).T).amax(1, keepdim=True)

    blur = averaging(faces, len(directions))
    vertices, place = (apply(blur @ blur, hull(points[foot])) for points in (bare.vertices, bare.place))
    weights = apply(blur @ blur, bare.weights[foot[torch.cdist(vertices, bare.vertices[foot]).argmin(1)]])
    local = place - torch.stack([place[:, 0].mean(), place[:, 1].min(), place[:, 2].min()])
    return Layer(vertices, faces, weights, place, local).raised(torch.full((len(place),), 0.005))


def _hair(body: BodyModel, bare: Layer) -> dict[str, Layer]:
    """Hair with a side parting, combed back into a bun."""
    regions = body.regions
    head = (regions["head"] | regions["neck"]) & ~regions["ears"] & ~regions["eye_cavity"] & ~regions["mouth_cavity"]
    skull = subdivided(cut(bare, torch.where(head & (bare.place[:, 1] > 0.55), 1.0, -1.0)))
    x, y, z = skull.place.T
    around = torch.atan2(x, z - 0.066).rad2deg()
    hair = subdivided(cut(skull, y - torch.from_numpy(np.interp(around, *np.transpose(_HAIRLINE))).float()))
    depth, (x, y, z) = hair.marks[:, 0], hair.place.T
    volume = (0.007 + 0.011 * ramp(y, 0.63, 0.73)) * (1 - (-depth.clamp(min=0) / 0.012).exp())
    parting = blob(hair.place[:, :1], (0.026,), 0.007) * ramp(z, 0.04, 0.1)
    turn, reach = strand_coordinates(hair.place)
    locks = 0.0016 * noise(13 * turn, 9 * reach) * ramp(depth, 0, 0.015)
    hair = hair.raised(0.0012 + volume * (1 - 0.55 * parting) + locks)

    directions, faces = sphere(30)
    root = (hair.place - torch.tensor(_BUN)).norm(dim=1).argmin()
    ball = directions * torch.tensor([0.043, 0.039, 0.036])
    outwards = 0.008 * hair.normals[root]
    weights = hair.weights[root].expand(len(ball), -1)
    bun = Layer(hair.vertices[root] + outwards + ball, faces, weights, torch.tensor(_BUN) + ball, torch.ones_like(ball))
    return {"hair": hair, "bun": bun}


def strand_coordinates(place: Tensor) -> tuple[Tensor, Tensor]:
    """(P,) radians around, and metres along, the axis from the face to the bun."""
    x, y, z = (place - torch.tensor(_BUN)).T
    return torch.atan2(x, 0.85 * y + 0.53 * z), 0.85 * z - 0.53 * y
