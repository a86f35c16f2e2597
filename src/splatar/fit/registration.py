"""The order in which a body is fitted to a video: the face alone, a rough body, its shape, its clothes, its poses."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from tqdm import tqdm

from splatar.body.model import BodyModel
from splatar.body.parts import interior
from splatar.errors import SplatarError
from splatar.fit.evidence import Evidence
from splatar.fit.face import fit_face_identity, with_expressions
from splatar.fit.figure import Figure
from splatar.fit.freedom import BODY_JOINTS, Freedom
from splatar.fit.identity import Identity, joint_offset_modes
from splatar.fit.initial import TRUNK, place_body, start_limbs
from splatar.fit.landmarks import body_sets
from splatar.fit.lens import refine_lens
from splatar.fit.offsets import clothing_offsets, landmark_misses, offsets_to_face
from splatar.fit.outline import Silhouette
from splatar.fit.problem import SharedUnknowns, Term, fit_identity, fit_poses, zoomed
from splatar.fit.schedule import KEY_VIEWS, TOLERANCE, annealed, spread_views
from splatar.fit.size import true_size
from splatar.fit.skirt import find_skirt, without_skirt_outline
from splatar.fit.skirt_mesh import SKIRT, outer_silhouette
from splatar.formats.landmarks import LANDMARK, LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.formats.skeleton import FINGER_JOINTS, JOINT, JOINT_NAMES, SIDES

_OUTLINE_VIEWS = 100
_HEAD_SHAPES = 6
# Each of these joints stays at rest unless the video shows that landmark, in this many views, or this share of them.
_SHOWN_BY = {"hip": "knee", "knee": "ankle", "ankle": "heel", "foot": "foot_index", "shoulder": "elbow"}
_SHOWN_BY |= {"elbow": "wrist", "wrist": "index"}
_SHOWN_VIEWS, _SHOWN_SHARE = 6, 0.05


@dataclass(frozen=True)
class Registration:
    identity: Identity
    poses: Pose
    zoom: float  # the fitted focal length over the given one


def register(
    body: BodyModel, evidence: Evidence, steps: int, *, fit_focal: bool, height: float, offsets: bool = True
) -> Registration:
    """Fit everything, or everything but the joint and face `offsets`. `steps` is the length of each phase.

    A rig must be in metres. `height` is used only if the evidence does not show the person's size.
    """
    if not (evidence.confidence[:, TRUNK] > 0).sum(1).ge(2).any():
        raise SplatarError("No frame outside the held-out ones shows a person clearly enough to fit a body to.")
    with tqdm(total=6 + fit_focal, desc="Fitting the body", unit="phase") as progress:
        identity = fit_face_identity(body, evidence, steps, offsets=offsets)
        face = identity.applied(body).template
        if size := true_size(Figure.of(body), evidence):
            identity = identity.grown(body, size)
            height = identity.height(body)
        figure, freedom = Figure.of(identity.applied(body)), shown_freedom(body, evidence)
        poses = with_expressions(figure, evidence, place_body(figure, evidence), steps)
        progress.update()

        poses = rough_poses(figure, evidence, poses, freedom, steps)
        progress.update()

        keys, terms = spread_views(evidence, KEY_VIEWS), body_sets(figure)
        joint_modes = joint_offset_modes()[: None if offsets else 0]
        unknowns = SharedUnknowns(_proportions(body), joint_modes, ~interior(body), height, fit_focal)
        bare: list[Term] = [*terms, Silhouette.of(figure.body, clothed=False)]

        def fit_bare(seen: Evidence) -> Registration:
            shaped, zoom = fit_identity(
                body, identity, seen.select(keys), poses[keys], bare, freedom, annealed(6, 2 * steps), unknowns
            )
            if offsets:
                own_face = offsets_to_face(shaped.applied(body), face)
                shaped = replace(shaped, face_offsets=shaped.face_offsets + own_face)
            moved, cameras = zoomed(poses, seen.cameras, zoom)
            person, seen = Figure.of(shaped.applied(body)), replace(seen, cameras=cameras)
            return Registration(shaped, fit_poses(person, seen, moved, bare, freedom, annealed(6, steps)), zoom)

        found = fit_bare(evidence)
        progress.update()

        found = _in_skirt(body, found, evidence)
        if found.identity.garments:
            # The skirt's outline has thickened the legs and pulled them apart.
            legs = without_skirt_outline(found.identity.applied(body), _through(evidence, found.zoom), found.poses)
            found = _in_skirt(body, fit_bare(replace(evidence, outward=legs.outward)), evidence)
        progress.update()

        evidence, poses = _through(evidence, found.zoom), found.poses
        undressed, some = Figure.of(found.identity.applied(body)), spread_views(evidence, _OUTLINE_VIEWS)
        zoom = found.zoom
        for refocus in (True, True, False) if fit_focal else (False, False):
            dressed = found.identity.dressed(clothing_offsets(undressed, evidence.select(some), poses[some], rounds=2))
            if refocus:
                tolerances = [TOLERANCE] * steps
                factor = refine_lens(dressed.applied(body), evidence.select(keys), poses[keys], freedom, tolerances)
                poses, evidence, zoom = (
                    zoomed(poses, evidence.cameras, factor)[0],
                    _through(evidence, factor),
                    zoom * factor,
                )
            figure = calibrated(dressed.applied(body), evidence, poses)
            poses = refine_poses(figure, evidence, poses, freedom, (steps + 1) // 2)
            progress.update()
    return Registration(dressed, poses, zoom)


def dress(
    body: BodyModel, identity: Identity, evidence: Evidence, poses: Pose, steps: int, *, offsets: bool
) -> Registration:
    """Fit only what a dataset's own `identity` and `poses` lack: the face offsets, if it has none, and the clothes."""
    if offsets and not identity.face_offsets.any():
        face = fit_face_identity(body, evidence, steps).applied(body).template
        identity = replace(identity, face_offsets=offsets_to_face(identity.applied(body), face))
    found, some = (
        _in_skirt(body, Registration(identity, poses, 1.0), evidence),
        spread_views(evidence, _OUTLINE_VIEWS),
    )
    clothes = clothing_offsets(Figure.of(found.identity.applied(body)), evidence.select(some), poses[some], rounds=2)
    return replace(found, identity=found.identity.dressed(clothes))


def _through(evidence: Evidence, zoom: float) -> Evidence:
    return replace(evidence, cameras=evidence.cameras.zoomed(zoom))


def _in_skirt(body: BodyModel, bare: Registration, evidence: Evidence) -> Registration:
    """`bare` in a plain skirt, if the outlines show one."""
    some = spread_views(evidence, _OUTLINE_VIEWS)
    wall = find_skirt(bare.identity.applied(body), _through(evidence, bare.zoom).select(some), bare.poses[some])
    return bare if wall is None else replace(bare, identity=replace(bare.identity, garments={SKIRT: wall}))


def refine_poses(
    figure: Figure, evidence: Evidence, poses: Pose, freedom: Freedom, steps: int, pinned: Tensor | None = None
) -> Pose:
    """Fit a clothed figure to landmarks and outlines."""
    terms: list[Term] = [*body_sets(figure), outer_silhouette(figure.body)]
    evidence = without_skirt_outline(figure.body, evidence, poses)
    return fit_poses(figure, evidence, poses, terms, freedom, annealed(3, steps), pinned)


def calibrated(body: BodyModel, evidence: Evidence, poses: Pose) -> Figure:
    """The figure whose landmarks lie where the detector puts this person's, given poses that are right."""
    tolerance = torch.full((evidence.points.shape[1],), 0.008)
    tolerance[LANDMARK_GROUPS["body"]] = 0.04
    return Figure(body, landmark_misses(Figure.of(body), evidence, poses, tolerance)[0])


def shown_freedom(body: BodyModel, evidence: Evidence, *, face: bool = False) -> Freedom:
    """Free the joints that the video shows. The others stay at rest."""
    sure = evidence.confidence > 0.3
    shown = sure.sum(0) >= min(_SHOWN_VIEWS, _SHOWN_SHARE * max(int(sure.any(1).sum()), 1))
    hidden = set()
    for side in SIDES:
        if body.landmarks.whole_body:
            shown[LANDMARK[f"{side}_index"]] = shown[LANDMARK[f"{side}_hand_5"]]
        hidden |= {f"{side}_{joint}" for joint, mark in _SHOWN_BY.items() if not shown[LANDMARK[f"{side}_{mark}"]]}
        if not shown[LANDMARK_GROUPS[f"{side}_hand"]].any():
            hidden |= set(JOINT_NAMES[FINGER_JOINTS[side]])
    if not (shown[LANDMARK["left_hip"]] or shown[LANDMARK["right_hip"]]):
        hidden |= {"spine1", "spine2", "spine3"}
    return Freedom.of(body.rig, set(JOINT_NAMES if face else BODY_JOINTS) - hidden, expressions=face)


def rough_poses(
    figure: Figure, evidence: Evidence, poses: Pose, freedom: Freedom, steps: int, pinned: Tensor | None = None
) -> Pose:
    """From landmarks alone: the limbs first, then the hands and the head."""
    terms = body_sets(figure)
    limbs = Freedom.of(
        figure.body.rig,
        {JOINT_NAMES[j] for j in freedom.joints[freedom.joints < JOINT["left_wrist"]]},
        expressions=False,
    )
    poses = start_limbs(figure, evidence, poses, freedom, pinned, hands=False)
    poses = fit_poses(figure, evidence, poses, terms[:1], limbs, annealed(50, steps), pinned)
    poses = start_limbs(figure, evidence, poses, freedom, pinned, hands=True)
    return fit_poses(figure, evidence, poses, terms, freedom, annealed(20, steps), pinned)


def _proportions(body: BodyModel) -> Tensor:
    """The shapes that the whole-body fit moves: the body's, and those that change the head's outline most."""
    effect = body.shape_basis[:, body.regions["scalp"] | body.regions["face"]].square().sum((1, 2))
    head = (effect * body.face_shapes).topk(min(_HEAD_SHAPES, int(body.face_shapes.sum()))).indices
    return torch.cat([(~body.face_shapes).nonzero()[:, 0], head])
