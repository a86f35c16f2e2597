"""The caricature stage: the trained avatar in; the same with a caricature's blend shapes and retrained splats out."""

from dataclasses import replace
from pathlib import Path

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.capture.footage import Footage
from splatar.capture.splits import spread
from splatar.caricature.lessons import gather_lessons
from splatar.caricature.shapes import exaggerate
from splatar.caricature.summary import AVATAR_FILE, SUMMARY_FILE, CaricatureSummary
from splatar.caricature.training import train_caricature
from splatar.caricature.warp import Warper
from splatar.devices import choose_device, memory_advice
from splatar.fit.identity import IDENTITY_FILE, Identity
from splatar.formats.atomic import atomic_folder
from splatar.formats.cameras import Cameras
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.motion import Motion
from splatar.geometry.cameras import CameraPath
from splatar.settings.caricature import CaricatureSettings
from splatar.train.history import TrainingHistory

_MOST_FRAMES = 160
_NO_FACE = "The face is never seen in the video, so there is no caricature. The ordinary avatar is kept."


@memory_advice("lower avatar.max_splats or frames.max_side")
def make_caricature(
    frames: Path,
    landmarks: Path,
    masks: Path,
    fit: Path,
    body: Path,
    avatar: Path,
    motion: Path,
    cameras: Path,
    history: Path,
    out: Path,
    caricature: CaricatureSettings,
    device: str = "cpu",
) -> None:
    """Without a face, the folder holds only a summary that says so: the report must still be made."""
    footage, trained = Footage.load(frames, landmarks, masks), TrainingHistory.load(history).frames
    capture, valid = footage.capture, footage.observations.valid
    views = [view for view in footage.views(held_out=False) if capture.views[view].frame in trained and valid[view]]
    with atomic_folder(out) as folder:
        if not footage.observations.confidence[views, LANDMARK_GROUPS["face"]].any():
            CaricatureSummary(refusal=_NO_FACE).save(folder / SUMMARY_FILE)
            return
        person, model = Avatar.load(avatar), BodyModel.load(body)
        fitted = Identity.load(fit / IDENTITY_FILE).applied(model)
        shapes, error = exaggerate(person.body, fitted.template[: len(model.template)], model.template, caricature)
        warper = Warper.of(replace(person, blend_shapes=person.blend_shapes | shapes))
        filmed = Motion.load(motion).select(capture.pose_rows()).poses
        poses = {view: filmed[view] for view in spread(views, _MOST_FRAMES) if caricature.steps}
        lessons = gather_lessons(warper, footage, CameraPath.of(Cameras.load(cameras)), poses)
        result = warper.avatar
        if lessons:
            result = train_caricature(warper, [*lessons.values()], caricature, choose_device(device))
        result.save(folder / AVATAR_FILE)
        used = tuple(sorted({capture.views[view].frame for view in lessons}))
        CaricatureSummary(blend_error=error, frames=used).save(folder / SUMMARY_FILE)
