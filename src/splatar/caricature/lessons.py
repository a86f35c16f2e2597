"""What the caricature learns from: frames cropped to the head, each as filmed and as warped."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch

from splatar.capture.footage import Footage
from splatar.caricature.warp import Warper
from splatar.formats.motion import Pose
from splatar.geometry.cameras import CameraPath
from splatar.train.targets import Target


@dataclass(frozen=True)
class Lesson:
    pose: Pose
    real: Target
    warped: Target


def gather_lessons(warper: Warper, footage: Footage, path: CameraPath, poses: dict[int, Pose]) -> dict[int, Lesson]:
    """By view, for those of the views in `poses` that say something about the exaggerated head."""

    def crop(view: int) -> Target | None:
        return warper.head_crop(Target.cut_out(footage, view, path[view]), poses[view])

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        crops = dict(zip(poses, pool.map(crop, poses), strict=True))
    lessons = {
        view: Lesson(poses[view], real, warper.warped(real, poses[view])) for view, real in crops.items() if real
    }
    return {view: lesson for view, lesson in lessons.items() if lesson.warped.pixels[..., 3].any()}
