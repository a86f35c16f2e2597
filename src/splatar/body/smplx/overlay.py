"""Anny's head laid over SMPL-X's, to carry across what its files lack: dense landmarks, regions, ARKit's shapes."""

from dataclasses import dataclass

import torch
from scipy.spatial import KDTree
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.body.smplx.assets import LIPS, Spots
from splatar.formats.landmarks import FACE_68, JAWLINE_POINTS, LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT, JOINT_COUNT
from splatar.geometry.meshes import spread_out, vertex_normals

_OPEN_JAW = 0.2  # radians: with the mouths open, neither lip is taken for the other
_SAMPLES = 6  # along a triangle's edge
_TURN_COST = 0.004  # metres per unit of difference between normals
_GIVE = (0.05, 0.02, 0.01, 0.005)  # how loosely the skin pulls the warp, in each round
_LANDMARK_GIVE = 0.001


@dataclass(frozen=True)
class Overlay:
    landmarks: Spots  # (L,) on SMPL-X, for each of Anny's landmarks; it means something for those on the head's skin
    sources: Spots  # (H,) on Anny, for each vertex of SMPL-X's head
    miss: float  # metres: the mean distance that is left between the two faces


def overlay(anny: BodyModel, body: BodyModel, head: Tensor, inner_face: Spots) -> Overlay:
    """`head` (H,) lists the body's vertices of head and neck, and `inner_face` is its 51 landmarks."""
    from scipy.interpolate import RBFInterpolator  # slow to import, and the fit loads this package too

    theirs, ours = (model.posed(model.template, model.joints, _gaping(model)) for model in (anny, body))
    marks = anny.posed_landmarks(anny.template, anny.joints, _gaping(anny))
    anchors = marks[LANDMARK_GROUPS["face"]][list(FACE_68[JAWLINE_POINTS:])]
    eyeballs = body.weights[:, [JOINT["left_eye"], JOINT["right_eye"]]].sum(1) > 0.5
    bare = body.faces[~torch.isin(body.faces, torch.tensor(LIPS)).all(1)]
    skin = _Surface(ours, bare, torch.isin(torch.arange(len(ours)), head) & ~eyeballs)

    outer = (anny.regions["head"] | anny.regions["neck"]) & ~interior(anny)
    smooth = (anny.regions["head"] & outer & ~anny.regions["ears"]).nonzero()[:, 0]
    smooth = smooth[spread_out(theirs[smooth], 0.015)]
    normals, targets = vertex_normals(theirs, anny.faces), inner_face.blend(ours)
    # A face's landmarks are nearly flat, so at first they may only move the head as a whole.
    found = theirs[smooth] + (targets - anchors).mean(0)
    for give in _GIVE:
        found = skin.nearest(found, normals[smooth]).blend(ours)
        gives = torch.tensor([_LANDMARK_GIVE] * len(anchors) + [give] * len(smooth)).numpy()
        warp = RBFInterpolator(
            torch.cat([anchors, theirs[smooth]]),
            torch.cat([targets, found]),
            smoothing=gives,
            kernel="linear",
            degree=1,
        )
        found = torch.from_numpy(warp(theirs[smooth])).float()
    theirs, marks = (torch.from_numpy(warp(points)).float() for points in (theirs, marks))

    warped = _Surface(theirs, anny.faces, outer)
    sources = warped.nearest(ours[head], skin.normals[head])
    on_face = anny.regions["face"][sources.corners[:, 0]] & ~eyeballs[head]
    return Overlay(
        skin.nearest(marks, warped.nearest(marks).blend(warped.normals)),
        sources,
        float((sources.blend(theirs) - ours[head]).norm(dim=1)[on_face].mean()),
    )


def _gaping(body: BodyModel) -> Pose:
    rotations = torch.zeros(JOINT_COUNT, 3)
    rotations[JOINT["jaw"], 0] = _OPEN_JAW
    return Pose(rotations, torch.zeros(3), torch.zeros(len(body.expression_basis)))


class _Surface:
    """Dense samples of the triangles whose corners all lie in a (V,) region."""

    def __init__(self, vertices: Tensor, faces: Tensor, region: Tensor) -> None:
        steps = torch.cartesian_prod(*[torch.arange(_SAMPLES)] * 3)
        grid = (steps[steps.sum(1) == _SAMPLES - 1] + 1 / 3) / _SAMPLES
        kept = faces[region[faces].all(1)]
        self.spots = Spots(kept.repeat_interleave(len(grid), 0), grid.repeat(len(kept), 1))
        self.normals, self._points = vertex_normals(vertices, faces), self.spots.blend(vertices)
        self._tree = KDTree(torch.cat([self._points, _TURN_COST * self.spots.blend(self.normals)], 1))

    def nearest(self, points: Tensor, normals: Tensor | None = None) -> Spots:
        """For (P, 3) points; given their normals, it prefers surface that faces the same way."""
        if normals is None:
            return self.spots[KDTree(self._points).query(points)[1]]
        return self.spots[self._tree.query(torch.cat([points, _TURN_COST * normals], 1))[1]]
