"""The face offsets that give SMPL-X the head of a fitted FLAME, as in equation 8 of ExAvatar."""

import torch
from scipy import sparse
from scipy.sparse.linalg import spsolve
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.smplx.assets import LIPS
from splatar.body.smplx.mouth import POUCH_VERTICES
from splatar.geometry.meshes import laplacian
from splatar.geometry.procrustes import fit_similarity

_VERTEX, _LAPLACIAN, _NECK = 10.0, 1e4, 1e3  # the paper's weights, and its release's for the neck
_USUAL_MISS = 0.001  # metres at which a squared distance is made to pull as hard as the paper's plain one


def offsets_to_head(body: BodyModel, head: Tensor) -> Tensor:
    """(V, 3) offsets that give `body` the (H, 3) vertices of a FLAME, at its own size and place. The neck stays."""
    vertices = body.flame_vertices
    assert vertices is not None
    own, skull = body.template[vertices], body.regions["head"][vertices]
    # FLAME's size is unknown, since it was fitted on its own. Both stand upright, so neither is turned.
    scale = fit_similarity(head[skull], own[skull]).scale
    misses = scale * (head - head[skull].mean(0)) - (own - own[skull].mean(0))

    bending = laplacian(body.faces.numpy(), len(body.template))[vertices.numpy()][:, vertices.numpy()]
    pulls = sparse.diags_array(skull.double().numpy() * _VERTEX / (2 * _USUAL_MISS))
    pulls += _LAPLACIAN * bending.T @ sparse.diags_array(skull.double().numpy()) @ bending
    # The neck's offsets fade smoothly to none at the shoulders.
    neck = sparse.diags_array((~skull).double().numpy())
    system = pulls + _NECK * neck + 100 * _LAPLACIAN * bending.T @ neck @ bending
    offsets = spsolve(sparse.csc_array(system), pulls @ misses.numpy())
    return with_pouch(body, torch.zeros_like(body.template).index_copy(0, vertices, torch.from_numpy(offsets).float()))


def with_pouch(body: BodyModel, offsets: Tensor) -> Tensor:
    """(V, 3) from `offsets` for at least SMPL-X's own vertices: the pouch behind the lips goes with them."""
    own = len(body.template) - POUCH_VERTICES
    return torch.cat([offsets[:own], offsets[list(LIPS)].mean(0).expand(len(body.template) - own, 3)])
