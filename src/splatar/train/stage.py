"""The training stage: the fit and the frames in; the avatar, its motion and its cameras out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from splatar.body.model import BodyModel
from splatar.capture.footage import Footage
from splatar.devices import choose_device, memory_advice
from splatar.errors import SplatarError
from splatar.fit.evidence import Evidence
from splatar.fit.figure import Figure
from splatar.fit.following import fill_between
from splatar.fit.identity import IDENTITY_FILE, Identity
from splatar.fit.registration import shown_freedom
from splatar.fit.summary import CAMERAS_FILE, MOTION_FILE, SUMMARY_FILE, FitSummary
from splatar.formats.atomic import atomic_files
from splatar.formats.cameras import Cameras
from splatar.formats.motion import Motion, leg_length
from splatar.geometry.cameras import CameraPath
from splatar.perceive.selection import choose_training_views
from splatar.scene.model import SCENE_FILE
from splatar.settings.paper import FieldSettings, LossSettings
from splatar.settings.scene import SceneSettings
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.alignment import with_agility
from splatar.train.backdrop import Backdrop
from splatar.train.checkpoint import run_key
from splatar.train.choices import as_chosen
from splatar.train.history import TrainingHistory
from splatar.train.loop import run_training
from splatar.train.sightings import stillness
from splatar.train.targets import Target
from splatar.train.trainer import Course

_FIELD, _LOSS = FieldSettings(), LossSettings()
_NO_SCENE = SceneSettings(enabled=False)
_CURVE_POINTS = 100
_SIZE_SETTING = {"direct": "avatar.max_splats", "paper": "field.subdivisions"}
_ARM_AGILITY = 4  # times that of the fit, whose landmarks are noisier than the pictures
_FACE_FIRMNESS = 4  # or an expression that the video holds throughout fades into the face's shape


def train_avatar(
    frames: Path,
    landmarks: Path,
    masks: Path,
    fit: Path,
    body: Path,
    out_avatar: Path,
    out_motion: Path,
    out_cameras: Path,
    out_history: Path,
    checkpoint: Path,
    avatar: AvatarSettings,
    train: TrainSettings,
    field: FieldSettings = _FIELD,
    loss: LossSettings = _LOSS,
    scene: SceneSettings = _NO_SCENE,
    device: str = "cpu",
) -> None:
    """The background, if one is trained, goes beside the avatar as `scene.ply`."""
    footage, cameras = Footage.load(frames, landmarks, masks), Cameras.load(fit / CAMERAS_FILE)
    model = BodyModel.load(body)
    person, fitted = Identity.load(fit / IDENTITY_FILE).applied(model), Motion.load(fit / MOTION_FILE)
    fitted = fitted.select(footage.capture.pose_rows())
    path = CameraPath.of(cameras)
    views = sorted(choose_training_views(footage.capture, footage.observations, masks, train.max_frames))
    evidence = Evidence.gather(footage, path, views, outlines=False)
    freedom = shown_freedom(person, evidence, face=True)
    usable = set(footage.views(held_out=False))
    tracks = [sorted(usable.intersection(rows)) for rows in footage.capture.by_camera().values()]
    still = stillness(person, fitted, path, tracks, views)
    freedom = with_agility(freedom.with_face_held_to(fitted.poses[views], _FACE_FIRMNESS), _ARM_AGILITY, 1)
    settings = "".join(section.model_dump_json() for section in (avatar, train, field, loss, scene))
    key = run_key([frames, landmarks, masks, fit, body], settings)
    with memory_advice(f"lower {_SIZE_SETTING[field.kind]}, train.max_frames or frames.max_side"):
        targets = Target.cut_out_all(footage, views, path)
        course = Course(evidence, targets, still, freedom, avatar, train, device=choose_device(device))
        backdrop = None
        if scene.enabled and not cameras.no_scene_reason:
            backdrop = Backdrop(
                footage, cameras, views, fitted.poses.translation[views], scene, train.seed, course.device
            )
        course, phases = as_chosen(course, model, backdrop, field, loss)
        trained, aligned, losses = run_training(course, phases, person, fitted.poses[views], key, checkpoint, backdrop)
    if not trained.filmed.any():
        raise SplatarError("No frame shows the person clearly enough to learn their colours.")
    if trained.correctives:  # Their mean is the person's shape, which new poses and exports must not lose.
        correctives, usual = trained.correctives.centred(aligned)
        trained = replace(
            trained, body=replace(trained.body, template=trained.body.template + usual), correctives=correctives
        )

    before, after = Figure.of(person).posed(fitted.poses[views]), Figure.of(trained.body).posed(aligned)
    stretches = torch.arange(train.steps).tensor_split(min(_CURVE_POINTS, train.steps))
    history = TrainingHistory(
        splat_count=len(trained.rows),
        frames=tuple(fitted.frames[views].tolist()),
        steps=tuple(int(stretch[-1]) + 1 for stretch in stretches),
        losses=tuple(float(losses[stretch].mean()) for stretch in stretches),
        pose_drift=float((after.joints - before.joints).norm(dim=-1).mean()),
    )
    if FitSummary.load(fit / SUMMARY_FILE).poses_supplied:
        poses = fitted.poses.replaced(torch.tensor(views), aligned)
    else:
        with torch.no_grad():
            held_out = np.array([view.held_out for view in footage.capture.views])
            everything = Evidence.gather(
                footage, path, list(range(len(held_out))), outlines=held_out, device=course.device
            )
            poses = fill_between(trained.body, everything, fitted.poses, views, aligned)
    if backdrop:
        poses, cameras = backdrop.refined(poses)
    motion = replace(fitted, poses=poses, leg_length=leg_length(trained.body.joints))
    # All are written before any is replaced, so that a full disk cannot leave a new avatar with an old motion.
    out_scene = out_avatar.with_name(SCENE_FILE)
    with atomic_files(out_avatar, out_motion, out_cameras, *([out_scene] if backdrop else [])) as partials:
        trained.save(partials[0])
        motion.select(footage.capture.first_views()).save(partials[1])
        cameras.model_copy(update={"points": ()}).save(partials[2])
        if backdrop:
            backdrop.scene().save(partials[3])
    if not backdrop:
        out_scene.unlink(missing_ok=True)
    history.save(out_history)
    checkpoint.unlink(missing_ok=True)
