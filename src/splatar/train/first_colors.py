"""The colours that training starts from: the frames projected onto the body, and a guess for the rest."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree
from torch import Tensor

from splatar.avatar.binding import Binding
from splatar.body.model import BodyModel
from splatar.body.parts import body_parts, by_part
from splatar.geometry.meshes import adjacency, vertex_normals

# What a closed mouth or eye hides, under a light in which the skin's brightest channel is 0.75.
_INTERIOR_COLORS = {
    "mouth_cavity": (0.2, 0.06, 0.06),
    "tongue": (0.45, 0.18, 0.18),
    "teeth": (0.72, 0.68, 0.62),
    "gums": (0.45, 0.2, 0.2),
    "eye_cavity": (0.4, 0.26, 0.23),
    "eyes": (0.62, 0.56, 0.55),
    "iris": (0.16, 0.13, 0.11),
    "pupil": (0.03, 0.03, 0.03),
}
_SKIN = (0.7, 0.55, 0.47)  # if neither face nor hands were seen
_BLACK = 0.01
_SPREAD = 0.05  # how hard neighbours pull, against 1 for a clear sighting
_MIRROR, _OPPOSITE = 0.02, 0.015  # and the vertex on the other side: left to right, and front to back


def first_colors(body: BodyModel, binding: Binding, totals: Tensor, trust: Tensor) -> Tensor:
    """(N, 3), from the splats' (N, 4) weighted sums of sightings and the mesh's (V,) `trust` in them."""
    parts = body_parts(body)
    on_mesh = torch.zeros(len(trust), 4).index_add_(0, binding.corners[:, 0], totals)
    colors, weights = on_mesh[:, :3] / on_mesh[:, 3:].clamp(min=1e-6), trust**4 * (on_mesh[:, 3] > 1e-3)

    def typical(part: Tensor, otherwise: Tensor, quantile: float = 0.5) -> Tensor:
        seen = part & (weights > 0.3)
        return colors[seen].quantile(quantile, dim=0) if seen.sum() >= 5 else otherwise

    skin = typical(parts["face"] & ~parts["interior"] & ~parts["lips"], torch.tensor(_SKIN))
    known = {name: (skin.max() / 0.75 * torch.tensor(color)).clamp(max=1) for name, color in _INTERIOR_COLORS.items()}
    known["iris"] = typical(parts["iris"], known["iris"])
    if "skirt" in parts:
        known["under_skirt"] = 0.6 * typical(parts["skirt"], skin)
    # Fingers are thin and often misplaced, so a hand keeps to its usual colour, brighter or darker.
    hands, hand = parts["hands"], typical(parts["hands"], skin)
    usual = hand * (colors[hands].sum(1, keepdim=True) / hand.sum().clamp(min=1e-3)).clamp(0.85, 1.2)
    colors[hands] = hand.lerp(usual, weights[hands, None])
    weights[hands] = weights[hands].clamp(min=0.1)
    unseen_hair = parts["scalp"] & (weights < 0.1)
    # The scalp that a camera sees has the hairline's skin in it, and the shine.
    colors[unseen_hair], weights[unseen_hair] = typical(parts["scalp"], 0.3 * skin, 0.2), 0.1
    for name, color in known.items():
        colors[parts[name]], weights[parts[name]] = color, 10
    # The fold that a blink pulls over the eye is skin, whatever lashes lie over it while the eye is open.
    colors[parts["lid_folds"]], weights[parts["lid_folds"]] = 0.9 * skin, 1

    # As logarithms, or skin would glow far into a dark shirt.
    guess = binding.blend(_spread(body, (colors + _BLACK).log(), weights).exp() - _BLACK)
    own = (
        binding.blend((trust**2 * ~(hands | parts["interior"] | parts["lid_folds"]))[:, None])
        * totals[:, 3:]
        / (totals[:, 3:] + 0.01)
    )
    return guess.lerp(totals[:, :3] / totals[:, 3:].clamp(min=1e-6), own).clamp(0, 1)


def _spread(body: BodyModel, colors: Tensor, weights: Tensor) -> Tensor:
    """(V, 3). What was not seen takes after its surroundings, its mirror image, and the opposite side of its limb."""
    count, regions = len(colors), body.regions
    graph = adjacency(body.faces.numpy(), count).tocoo()
    # Hair does not run into skin, nor the mouth's inside into the lips, nor a hand up the sleeve.
    kind = by_part(body, 0, {"scalp": 1, "interior": 2, "hands": 3}).numpy()
    graph.data = np.where(kind[graph.row] == kind[graph.col], _SPREAD, _SPREAD / 1000)
    forward = vertex_normals(body.template, body.faces)[:, 2] * ~(
        regions["head"] | regions["left_hand"] | regions["right_hand"]
    )
    front, back = (np.flatnonzero(side * forward > 0.2) for side in (1, -1))
    places = body.template.numpy() * np.array([1, 1, 0.1])
    opposite = front[KDTree(places[front]).query(places[back])[1]]
    links = graph + sparse.coo_array((np.full(count, _MIRROR), (np.arange(count), body.mirror)), graph.shape)
    links += sparse.coo_array((np.full(len(back), _OPPOSITE), (back, opposite)), graph.shape)
    weights = weights.double() + 1e-9
    system = sparse.diags_array(weights.numpy() + links.sum(1)) - links
    return torch.from_numpy(spsolve(sparse.csc_array(system), (weights[:, None] * colors).numpy())).float()
