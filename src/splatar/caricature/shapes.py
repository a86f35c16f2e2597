"""The caricature's blend shapes: one for the whole head, and one for each region."""

import numpy as np
import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.caricature.head import Head, smooth_step
from splatar.caricature.summary import BlendError
from splatar.formats.shapes import CARICATURE, region_shape
from splatar.geometry.procrustes import fit_similarity
from splatar.settings.caricature import CaricatureSettings, Region

_SMOOTHING = 6  # rings of vertices
_LOWEST, _HIGHEST = -1.5, 2.2  # of ln |K|: lids and the rims of the ears would grow without bound
_HAIR_SHARE = 0.3  # of the exaggeration that the scalp gets, as its mesh is only the hair's envelope
_HAIR_THICKNESS = 0.1  # eye distances
_DISTINCTION = 2.0  # the factor on the difference from the average head, for each unit of gamma
_LOCAL_LOGARITHM = 2.2  # what a region gets at least, so that one as flat as a cheek grows too
_BORDER = 0.6  # eye distances round a region that give way
REGIONS = {
    "nose": Region(points=(1, 4, 5, 195, 2, 48, 278), radius=0.016),
    "chin": Region(points=(152, 175, 199, 148, 377), radius=0.024),
    "lips": Region(points=(0, 17, 37, 267, 84, 314, 40, 270, 91, 321), radius=0.01),
    "cheeks": Region(points=(50, 280, 205, 425), radius=0.028),
    "brow": Region(points=(9, 107, 336, 105, 334, 70, 300), radius=0.016),
}
_EYE_DISTANCE = 0.063  # metres, on the head that a region's radius is meant for


def exaggerate(
    person: BodyModel, fitted: Tensor, average: Tensor, settings: CaricatureSettings
) -> tuple[dict[str, Tensor], BlendError]:
    """(V, 3) metres by name. `fitted` is the person's template before training, and `average` the body model's own.

    Those two have none of the hair and none of the noise that training adds, nor a skirt's further vertices.
    """
    head = Head(person)
    faces, gamma = head.surface.faces, settings.gamma
    hair = _hair(head, fitted)
    shaping, among = head.shaping * (1 - (1 - _HAIR_SHARE) * hair), (head.shaping * (1 - hair))[faces].mean(1)
    curvature = head.surface.log_curvature(among, _SMOOTHING).clip(_LOWEST, _HIGHEST)

    equation, shares = head.equation(head.movable), shaping[faces].mean(1)
    logarithm = shares * curvature * (settings.mode != "distinctive")
    curved, halfway = (equation.solve(np.exp(value * logarithm)) for value in (gamma, gamma / 2))
    error = BlendError(
        largest=np.linalg.norm(curved / 2 - halfway, axis=1).max() / head.size,
        energy=equation.norm(curved / 2 - halfway),
        bound=equation.blend_bound(logarithm, gamma, 0.5),
    )
    whole = curved
    if settings.mode != "curvature":
        whole = whole + equation.following(_DISTINCTION * gamma * shares, _distinction(head, fitted, average))

    masks = {name: _mask(head, region) for name, region in (REGIONS | settings.own_regions).items()}
    local = {name: local_edit(head, mask, curvature, gamma) for name, mask in ({"ears": _ears(head)} | masks).items()}
    whole = whole + sum(strength * local[name] for name, strength in settings.regions.items())
    displacements = {CARICATURE: whole} | {region_shape(name): edit for name, edit in local.items()}
    shapes = {name: torch.from_numpy(head.with_followers(moves)).float() for name, moves in displacements.items()}
    return shapes, error


def local_edit(head: Head, mask: np.ndarray, curvature: np.ndarray, gamma: float) -> np.ndarray:
    """The (V, 3) displacement that enlarges the soft (V,) `mask`. All that is far from it stays where it is."""
    equation = head.equation(head.distances(mask > 0) < _BORDER)
    shares = (mask * head.pliable)[head.surface.faces].mean(1)
    return equation.solve(np.exp(gamma * shares * np.maximum(curvature, _LOCAL_LOGARITHM)))


def _mask(head: Head, region: Region) -> np.ndarray:
    """1 within half the radius of the region's points, and 0 beyond one and a half."""
    return smooth_step(1.5 - head.distances(head.at(region.points)) * _EYE_DISTANCE / region.radius)


def _hair(head: Head, fitted: Tensor) -> np.ndarray:
    """(V,) from 0 to 1: the scalp, and ears that training has moved so far that hair must cover them."""
    moved = (head.body.template[: len(fitted)] - fitted).norm(dim=1).numpy() / head.unit
    covered = np.pad(smooth_step(moved / _HAIR_THICKNESS - 1), (0, len(head.body.template) - len(fitted)))
    return np.maximum(smooth_step(head.distances(~head.region("scalp")) / 0.3), covered * head.region("ears"))


def _ears(head: Head) -> np.ndarray:
    return smooth_step(1 - head.distances(head.region("ears")) / 0.1)


def _distinction(head: Head, fitted: Tensor, average: Tensor) -> np.ndarray:
    """(V, 3): the person's bare head less the average one, laid over their face at their size."""
    face = head.body.regions["face"][: len(average)]
    difference = (fitted - fit_similarity(average[face], fitted[face]).apply(average)).double().numpy()
    return np.pad(difference, ((0, len(head.body.template) - len(average)), (0, 0)))
