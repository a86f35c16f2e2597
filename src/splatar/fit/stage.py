"""The fit stage: landmarks and masks in; identity, motion and cameras out."""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from splatar.body.model import BodyModel
from splatar.capture.footage import Footage
from splatar.devices import choose_device, memory_advice
from splatar.errors import SplatarError
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.following import follow
from splatar.fit.freedom import BODY_JOINTS
from splatar.fit.identity import IDENTITY_FILE
from splatar.fit.problem import in_chunks
from splatar.fit.registration import calibrated, dress, register, shown_freedom
from splatar.fit.size import rescaled
from splatar.fit.skirt_mesh import hem_height, outer_silhouette
from splatar.fit.summary import CAMERAS_FILE, MOTION_FILE, SUMMARY_FILE, FitSummary, ViewFit
from splatar.fit.supplied import guided, supplied_identity, supplied_poses, with_expected_head
from splatar.fit.unit import metres_per_unit
from splatar.fit.upright import fitting_cameras, in_final_world
from splatar.formats.atomic import atomic_folder
from splatar.formats.cameras import Cameras
from splatar.formats.motion import Motion, Pose, leg_length
from splatar.formats.parameters import Parameters
from splatar.formats.skeleton import JOINT
from splatar.formats.supplied import FIRST_FACES, FIRST_POSES, POSES, supplied
from splatar.geometry.cameras import CameraPath
from splatar.settings.sections import FitSettings, SubjectSettings


@torch.no_grad()
@memory_advice("lower frames.max_count")
def fit_body(
    frames: Path,
    landmarks: Path,
    masks: Path,
    cameras: Path,
    body: Path,
    out: Path,
    fit: FitSettings,
    subject: SubjectSettings,
    device: str = "auto",
    hand4whole: Path | None = None,
    deca: Path | None = None,
) -> None:
    footage, model, given = Footage.load(frames, landmarks, masks), BodyModel.load(body), Cameras.load(cameras)
    views = footage.capture.views
    training, frame_numbers = (
        torch.tensor([not view.held_out for view in views]),
        torch.tensor([view.frame for view in views]),
    )
    final_poses, first_poses, first_faces = (
        Parameters.load(path) if path else None
        for path in (
            supplied(frames, POSES),
            hand4whole or supplied(frames, FIRST_POSES),
            deca or supplied(frames, FIRST_FACES),
        )
    )
    if final_poses and final_poses.model != model.name:
        print(f"The supplied poses are for {final_poses.model}, so they only guide {model.name}.", file=sys.stderr)
        final_poses, first_poses = None, final_poses
    if footage.observations.whole_body:
        model = model.with_whole_body_landmarks()
    if first_faces:
        model = with_expected_head(model, first_faces)
    evidence = Evidence.gather(footage, fitting_cameras(given), list(range(len(views))), device=choose_device(device))
    evidence = guided(evidence, frame_numbers, model, first_poses, first_faces, calibrated=given.calibrated)
    if given.is_rig:
        unit = metres_per_unit(model, evidence.select(training), metric=given.metric, height=subject.height)
        evidence = rescaled(evidence, unit)

    # Held-out views have no say in anything shared: they only follow the finished figure.
    if final_poses:
        known, poses = supplied_poses(
            final_poses, first_faces, frame_numbers, model, CameraPath.of(given), evidence.cameras
        )
        if not (known & training).any():
            raise SplatarError("The supplied poses cover none of the training frames.")
        identity = supplied_identity(final_poses, model, offsets=fit.offsets)
        seen = evidence.select(known & training)
        found = dress(model, identity, seen, poses[training[known]], fit.steps, offsets=fit.offsets)
    else:
        fit_focal = given.source == "guessed" and not given.calibrated
        found = register(
            model, evidence.select(training), fit.steps, fit_focal=fit_focal, height=subject.height, offsets=fit.offsets
        )
        evidence = replace(evidence, cameras=evidence.cameras.zoomed(found.zoom))
        known, poses, seen = training, found.poses, evidence.select(training)
    figure, freedom = calibrated(found.identity.applied(model), seen, found.poses), shown_freedom(model, seen)
    poses = follow(figure, evidence, known, poses, freedom, fit.steps)

    summary = FitSummary(
        focal_length=float(evidence.cameras.K[0, 0, 0]),
        height=found.identity.height(model),
        poses_supplied=final_poses is not None,
        skirt_hem=hem_height(figure.body),
        resting_joints=tuple(name for name in BODY_JOINTS if JOINT[name] not in freedom.joints),
        views=tuple(
            ViewFit(frame=view.frame, landmark_error=landmark, outline_error=outline)
            for view, (landmark, outline) in zip(views, _view_errors(figure, evidence, poses), strict=True)
        ),
    )
    poses, final = in_final_world(figure, evidence, poses, training, given)
    motion = Motion(
        poses, frame_numbers, footage.capture.fps, model.rig.expression_names, leg_length(figure.body.joints)
    )
    with atomic_folder(out) as folder:
        found.identity.save(folder / IDENTITY_FILE)
        motion.select(footage.capture.first_views()).save(folder / MOTION_FILE)
        final.save(folder / CAMERAS_FILE)
        summary.save(folder / SUMMARY_FILE)


def _view_errors(figure: Figure, evidence: Evidence, poses: Pose) -> list[tuple[float | None, float | None]]:
    def medians(metres: Tensor, measured: Tensor) -> list[float | None]:
        return [float(row[kept].median()) if kept.any() else None for row, kept in zip(metres, measured, strict=True)]

    silhouette = outer_silhouette(figure.body)
    errors: list[tuple[float | None, float | None]] = []
    for posed, seen in in_chunks(figure, evidence, poses):
        anchors = posed.landmarks(torch.arange(seen.points.shape[1]), seen.cameras)
        misses, local = seen.misses(posed.locate(anchors), seen.points)
        match = silhouette.match(posed, seen)
        landmarks = medians(misses.norm(dim=-1) * seen.metres_per_pixel(local), seen.confidence > 0)
        outlines = medians(match.overhang.abs() * seen.metres_per_pixel(match.local), match.found)
        errors.extend(zip(landmarks, outlines, strict=True))
    return errors
