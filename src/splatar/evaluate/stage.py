"""The evaluation stage: held-out frames, drawn and scored under each protocol."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from splatar.avatar.model import Avatar
from splatar.avatar.player import straight_rgba
from splatar.capture.footage import Footage
from splatar.capture.splits import spread
from splatar.devices import choose_device, memory_advice
from splatar.errors import SplatarError
from splatar.evaluate.descent import Surroundings, descend
from splatar.evaluate.geometry import geometry_scores
from splatar.evaluate.metrics import score
from splatar.evaluate.paper_scores import Judge, face_crop, scored_picture, whitened
from splatar.evaluate.protocols import HeldOut
from splatar.evaluate.scores import METRICS_FILE, POSES_FILE, RENDERED, Metrics, Values
from splatar.fit.evidence import Evidence
from splatar.formats.atomic import atomic_folder
from splatar.formats.cameras import Cameras
from splatar.formats.images import write_image
from splatar.formats.motion import Motion, Pose
from splatar.formats.supplied import POSES, supplied
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, CameraPath
from splatar.scene.model import SCENE_FILE, Scene
from splatar.settings.paper import LossSettings
from splatar.settings.sections import EvalSettings
from splatar.train.lpips import Lpips
from splatar.train.targets import Target


@dataclass(frozen=True)
class _Examination:
    avatar: Avatar
    scene: Scene | None
    footage: Footage
    judge: Judge
    folder: Path

    def scores(self, view: int, camera: Camera, poses: dict[str, Pose]) -> Iterator[tuple[str, Values | None]]:
        """Write the view's pictures, and yield each protocol's scores, given the `strict` and `fitted` poses."""
        source = self.footage.capture.views[view]
        photo, mask = self.footage.image(view), self.footage.scoring_mask(view)
        shown = (mask > 127).any()
        for name, pose in poses.items():
            image, alpha = alone = self.avatar.render(pose, camera)
            write_image(self.folder / name / source.png_name, straight_rgba(image, alpha).numpy(force=True))
            if not shown:
                continue
            yield name, score(image.numpy(force=True), alpha.numpy(force=True), photo, mask).model_dump()
            suffix, mesh = "unfitted" if name == "strict" else name, self.avatar.posed_mesh(pose)
            picture = scored_picture(alone, self.scene.around(image, alpha, mesh, camera) if self.scene else None)
            if self.scene:
                write_image(self.folder / f"background_{suffix}" / source.png_name, picture)
                yield f"background_{suffix}", self.judge.whole(picture, photo)
            pair = whitened(picture, mask), whitened(photo, mask)
            yield f"masked_{suffix}", self.judge.whole(*pair)
            if crop := face_crop(self.avatar.body, mesh, camera):
                yield f"face_{suffix}", self.judge.whole(*(np.ascontiguousarray(one[crop]) for one in pair))
        if shown and self.scene:
            views = self.footage.capture.views
            nearest = min(self.footage.views(held_out=False), key=lambda other: abs(views[other].frame - source.frame))
            yield "nearest_frame", self.judge.whole(self.footage.image(nearest), photo)
        if shown and (depth := self.footage.depth(view)) is not None:
            yield "geometry", geometry_scores(self.avatar, poses["strict"], camera, depth)


@torch.no_grad()
@memory_advice("lower frames.max_side")
def evaluate_avatar(
    frames: Path,
    landmarks: Path,
    masks: Path,
    avatar: Path,
    motion: Path,
    cameras: Path,
    out: Path,
    eval: EvalSettings,
    loss: LossSettings = LossSettings(),  # noqa: B008 (frozen)
    device: str = "cpu",
) -> None:
    """A `scene.ply` beside the avatar is its background."""
    footage, where = Footage.load(frames, landmarks, masks), choose_device(device)
    scene = Scene.load(file) if (file := avatar.with_name(SCENE_FILE)).exists() else None
    model, scene = to_device((Avatar.load(avatar), scene), where)
    path, filmed = CameraPath.of(Cameras.load(cameras)), Motion.load(motion).select(footage.capture.pose_rows())
    poses, scored = filmed.poses, []
    scores: dict[str, dict[int, Values]] = defaultdict(dict)
    with atomic_folder(out) as folder:
        for name in (*RENDERED, *(("background_unfitted", "background_fitted") if scene else ())):
            (folder / name).mkdir()
        examination = _Examination(model, scene, footage, Judge.of(eval, where), folder)
        for view, view_poses in _protocol_poses(model, scene, footage, path, poses, eval, loss):
            scored.append((view, view_poses.get("fitted", view_poses["strict"])[None]))
            for name, values in examination.scores(view, *to_device((path[view], view_poses), where)):
                if values:
                    scores[name][footage.capture.views[view].frame] = values
        Metrics.of(scores, _conditions(footage, scene, eval)).save(folder / METRICS_FILE)
        found = Pose.concatenate([poses[:0], *(pose for _, pose in scored)])
        replace(filmed.select([view for view, _ in scored]), poses=found).save(folder / POSES_FILE)


def _mask_steps(footage: Footage, eval: EvalSettings) -> int:
    return 0 if supplied(footage.frames, POSES) else eval.mask_steps


def _conditions(footage: Footage, scene: Scene | None, eval: EvalSettings) -> str:
    steps = _mask_steps(footage, eval)
    strict = f"took {steps} steps towards the frames' masks" if steps else "are those that training left"
    fitted = "" if eval.fitting == "none" else f", and fitted ones took {eval.steps} steps of {eval.fitting}"
    behind = "in its scene" if scene else "over white"
    return f"Strict poses {strict}{fitted}. Masked pictures are of the avatar {behind}."


def _protocol_poses(
    avatar: Avatar,
    scene: Scene | None,
    footage: Footage,
    path: CameraPath,
    poses: Pose,
    eval: EvalSettings,
    loss: LossSettings,
) -> Iterator[tuple[int, dict[str, Pose]]]:
    if not (views := _scored_views(footage, eval)):
        return
    device = avatar.rows.device
    progress = tqdm(views, desc="Evaluating", unit="frame")
    mask_steps = _mask_steps(footage, eval)
    if mask_steps or eval.fitting == "alignment":
        evidence = Evidence.gather(footage, path, list(range(len(poses))), outlines=False, device=device)
        held_out = HeldOut.of(avatar, footage, evidence, poses)
        poses = held_out.strict(views, mask_steps) if mask_steps else poses
    lpips = None
    if eval.fitting == "descent" and loss.lpips:
        lpips = Lpips("vgg", loss.lpips_weights).to(device)
    for view in progress:
        found = {"strict": poses[view]}
        if eval.fitting == "alignment":
            found["fitted"] = held_out.fitted(view, poses[view], eval.steps)
        elif eval.fitting == "descent":
            target, start = to_device((Target.cut_out(footage, view, path[view]), poses[view]), device)
            around = Surroundings.of(scene, footage.image(view), path[view], target.camera) if scene else None
            found["fitted"] = to_device(descend(avatar, target, start, eval.steps, lpips, loss.lpips, around), "cpu")
        yield view, found


def _scored_views(footage: Footage, eval: EvalSettings) -> list[int]:
    held_out = footage.capture.test_views()
    if eval.frames is None:
        views = list(held_out.values())
        if footage.capture.layout not in ("neuman", "xhumans", "exavatar"):  # a dataset's test list is scored whole
            views = [view for view in views if footage.observations.valid[view]]
        return list(spread(views, eval.max_frames))
    if strays := sorted(set(eval.frames) - set(held_out)):
        raise SplatarError(f"eval.frames names frame {strays[0]}, which is not held out; see split.test_frames.")
    return sorted({held_out[frame] for frame in eval.frames})
