"""Smooth vertex offsets for what the shape space cannot express: this face, and these clothes."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import spsolve
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.flame import offsets_to_head
from splatar.fit.landmarks import cauchy, face_set
from splatar.fit.problem import in_chunks
from splatar.fit.skirt_mesh import outer_silhouette
from splatar.formats.motion import Pose
from splatar.geometry.meshes import laplacian, loose_parts, vertex_areas
from splatar.geometry.procrustes import fit_similarity


def landmark_misses(figure: Figure, evidence: Evidence, poses: Pose, tolerance: Tensor) -> tuple[Tensor, Tensor]:
    """The (L, 3) bind-pose offset that takes each landmark to where it is seen, and (L,) the views that say so.

    Misses well beyond the (L,) `tolerance`, in metres, hardly count. Directions that no view sees stay zero.
    """
    normal, target = torch.zeros(len(tolerance), 3, 3), torch.zeros(len(tolerance), 3)
    for posed, seen in in_chunks(figure, evidence, poses):
        anchors = posed.landmarks(torch.arange(len(tolerance)), seen.cameras)
        misses, local = seen.misses(posed.locate(anchors), seen.points)
        misses = misses * seen.metres_per_pixel(local)[..., None]
        weights = seen.confidence * cauchy(misses.square().sum(-1) / tolerance**2, 1)
        for axis in range(2):
            directions = posed.unposed(anchors, seen.cameras.viewmats[:, None, axis, :3])
            normal += torch.einsum("tl,tli,tlj->lij", weights, directions, directions)
            target -= torch.einsum("tl,tli->li", weights * misses[..., axis], directions)
    support = normal.diagonal(dim1=1, dim2=2).sum(1) / 2
    return torch.linalg.solve(normal + (0.05 * support + 1)[:, None, None] * torch.eye(3), target), support


def face_offsets(figure: Figure, evidence: Evidence, poses: Pose) -> Tensor:
    """(V, 3) offsets that take the skin to where a face-only fit, `poses`, sees its landmarks."""
    body, face = figure.body, face_set(figure.body.landmarks.whole_body)
    misses, support = landmark_misses(figure, evidence, poses, torch.full((evidence.points.shape[1],), 0.004))
    sources = body.landmarks.sources[face.indices]
    rows = np.arange(len(sources)).repeat(sources.shape[1])
    size = (len(sources), len(body.template) + len(body.joints))
    samples = sparse.csr_array((body.landmarks.coefficients[face.indices].flatten(), (rows, sources.flatten())), size)
    weights = (support / (support + 3))[face.indices] * (0.002 / face.noise) ** 2
    return _head_offsets(body, samples[:, : len(body.template)], misses[face.indices], weights)


def offsets_to_face(body: BodyModel, target: Tensor) -> Tensor:
    """(V, 3) offsets that give `body` the face of the (V, 3) `target`, at the body's own size and place."""
    if body.flame_vertices is not None:
        return offsets_to_head(body, target[body.flame_vertices])
    face = body.regions["face"]
    misses = fit_similarity(target[face], body.template[face]).apply(target) - body.template
    samples = sparse.eye_array(len(target), format="csr")
    return _head_offsets(body, samples, misses, 10 * (face | interior(body)).float())


def _head_offsets(body: BodyModel, samples: sparse.csr_array, targets: Tensor, weights: Tensor) -> Tensor:
    return smooth_offsets(body, samples, targets, weights, 1e-4, torch.where(body.regions["head"], 50.0, 1e6))


def clothing_offsets(figure: Figure, evidence: Evidence, poses: Pose, *, rounds: int) -> Tensor:
    """(V, 3) offsets that take the figure's silhouettes to the masks' outlines. Face and hands stay as they are."""
    body, regions = figure.body, figure.body.regions
    bare = regions["face"] | regions["left_hand"] | regions["right_hand"] | interior(body)
    anchoring = torch.where(bare, 1e5, 3.0)
    offsets = torch.zeros_like(body.template)
    for _ in range(rounds):
        dressed = Figure.of(body.displaced(offsets))
        silhouette = outer_silhouette(dressed.body)
        pulls, support = torch.zeros_like(offsets), torch.zeros(len(offsets))
        for posed, seen in in_chunks(dressed, evidence, poses):
            match = silhouette.match(posed, seen)
            moves = posed.unposed(match.anchors, seen.sideways(match.local, -match.overhang[..., None] * seen.outward))
            weights = match.found * cauchy(moves.square().sum(-1), 0.03) * 20 / len(poses)
            pulls.index_add_(0, match.anchors.flatten(), (weights[..., None] * moves).flatten(0, 1))
            support.index_add_(0, match.anchors.flatten(), weights.flatten())
        targets = offsets + pulls / support[:, None].clamp(min=1e-6)
        samples = sparse.eye_array(len(offsets), format="csr")
        offsets = smooth_offsets(body, samples, targets, support / (1 + support), 3e-4, anchoring)
    return offsets


def smooth_offsets(
    body: BodyModel,
    samples: sparse.csr_array,  # (R, V) combinations of vertices
    targets: Tensor,  # (R, 3) their wanted offsets
    weights: Tensor,  # (R,)
    stiffness: float,  # square metres
    anchoring: Tensor,  # (V,) the pull to zero, per square metre
) -> Tensor:
    """(V, 3) offsets of least bending. Loose parts, such as eyes and teeth, move rigidly with the skin around them."""
    faces, count = body.faces.numpy(), len(body.template)
    areas = vertex_areas(body.template, body.faces).clamp(min=4e-6).double().numpy()
    bending = laplacian(faces, count)
    pulls = samples.T @ sparse.diags_array(weights.double().numpy())
    system = pulls @ samples + bending.T @ sparse.diags_array(stiffness / areas) @ bending
    system += sparse.diags_array(anchoring.numpy() * areas)
    offsets = spsolve(sparse.csc_array(system), pulls @ targets.numpy(), permc_spec="MMD_AT_PLUS_A")

    loose, parts, nearest = loose_parts(body.template, body.faces)
    for part in np.unique(parts):
        offsets[loose[parts == part]] = offsets[nearest[parts == part]].mean(0)
    return torch.from_numpy(offsets).float()
