"""The caricature on held-out frames: as the person against the real ones, and at full strength against warped ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.capture.footage import Footage
from splatar.caricature.lessons import Lesson, gather_lessons
from splatar.caricature.summary import AVATAR_FILE, SUMMARY_FILE, CaricatureScores, CaricatureSummary
from splatar.caricature.warp import Warper
from splatar.devices import choose_device
from splatar.errors import SplatarError
from splatar.evaluate.caricature.pictures import portrait
from splatar.evaluate.caricature.semantic import Critics
from splatar.evaluate.metrics import psnr
from splatar.evaluate.scores import POSES_FILE, Values, mean_values
from splatar.evaluate.sheet import over_white
from splatar.formats.cameras import Cameras
from splatar.formats.motion import Motion
from splatar.formats.shapes import CARICATURE
from splatar.geometry.cameras import CameraPath
from splatar.settings.caricature import CaricatureEvalSettings
from splatar.train.targets import Target

_ORBIT, _ORBIT_SIDE = np.linspace(-45, 45, 16), 224  # degrees, and pixels


@torch.no_grad()
def score_caricature(
    frames: Path,
    landmarks: Path,
    masks: Path,
    avatar: Path,
    cameras: Path,
    evaluation: Path,
    caricature: Path,
    out: Path,
    caricature_eval: CaricatureEvalSettings,
    device: str = "cpu",
) -> None:
    if refusal := CaricatureSummary.load(caricature / SUMMARY_FILE).refusal:
        raise SplatarError(refusal)
    footage, path = Footage.load(frames, landmarks, masks), CameraPath.of(Cameras.load(cameras))
    trained, motion = Avatar.load(caricature / AVATAR_FILE), Motion.load(evaluation / POSES_FILE)
    warper, views = Warper.of(trained), footage.capture.test_views()
    poses = {views[frame]: motion.poses[row] for row, frame in enumerate(motion.frames.tolist())}
    lessons = gather_lessons(warper, footage, path, poses)
    critics = Critics(caricature_eval, choose_device(device))
    baseline = replace(Avatar.load(avatar), blend_shapes=trained.blend_shapes)
    own, plain = (
        _scores(model, warper, [*lessons.values()], critics) if lessons else {} for model in (trained, baseline)
    )
    scored = tuple(footage.capture.views[view].frame for view in lessons)
    CaricatureScores(frames=scored, trained=own, baseline=plain).save(out)


def _scores(avatar: Avatar, warper: Warper, lessons: list[Lesson], critics: Critics) -> Values:
    rows, renders, photos = [], [], []
    for lesson in lessons:
        natural, exaggerated = (avatar.render(lesson.pose, lesson.real.camera, {CARICATURE: one}) for one in (0, 1))
        real = warper.warped(lesson.real, lesson.pose, 0)
        rows.append({"real": _masked_psnr(natural[0], real), "warped": _masked_psnr(exaggerated[0], lesson.warped)})
        renders.append(over_white(*exaggerated))
        photos.append(over_white(lesson.real.pixels[..., :3] / 255, lesson.real.pixels[..., 3] / 255))
    orbit = [portrait(avatar, degrees, 1, _ORBIT_SIDE) for degrees in _ORBIT] if critics.clip else []
    return mean_values(rows) | critics.scores(renders, photos, orbit)


def _masked_psnr(image: Tensor, target: Target) -> float:
    kept = target.pixels[..., 3] > 0
    return psnr(image[kept].clamp(0, 1).numpy(), target.pixels[kept][:, :3].numpy() / 255)
