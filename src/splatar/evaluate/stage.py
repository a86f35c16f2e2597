"""The evaluation stage: held-out frames, drawn and scored under each protocol."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from splatar.avatar.model import Avatar
from splatar.capture.footage import Footage
from splatar.capture.splits import spread
from splatar.errors import SplatarError
from splatar.evaluate.metrics import mean_scores, score
from splatar.evaluate.scores import METRICS_FILE, PROTOCOLS, Metrics, ProtocolScores, Scores
from splatar.fit.evidence import Evidence
from splatar.fit.registration import calibrated, refit_held_out, shown_freedom
from splatar.formats.atomic import atomic_folder
from splatar.formats.cameras import Cameras
from splatar.formats.images import write_image
from splatar.formats.motion import Motion
from splatar.geometry.cameras import CameraPath
from splatar.settings.sections import EvalSettings
from splatar.train.alignment import align
from splatar.train.targets import Target

_DEFAULT_COUNT = 12


@torch.no_grad()
def evaluate_avatar(
    frames: Path, landmarks: Path, masks: Path, avatar: Path, motion: Path, cameras: Path, out: Path, eval: EvalSettings
) -> None:
    footage, model = Footage.load(frames, landmarks, masks), Avatar.load(avatar)
    path, poses = CameraPath.of(Cameras.load(cameras)), Motion.load(motion).poses
    views = _scored_views(footage, eval.frames)
    scores: dict[str, dict[int, Scores]] = {name: {} for name in PROTOCOLS}
    with atomic_folder(out) as folder:
        for name in PROTOCOLS:
            (folder / name).mkdir()
        if views:
            evidence = Evidence.gather(footage, path, list(range(len(poses))))
            known = torch.tensor([not view.held_out for view in footage.capture.views])
            figure = calibrated(model.body, evidence.select(known), poses[known])
            freedom = shown_freedom(model.body, evidence.select(known), face=True)
            poses = refit_held_out(model.body, evidence, known, poses)
        shrinks = [4 if share < 0.15 else 2 if share < 0.45 else 1 for share in np.arange(eval.steps) / eval.steps]
        for view in tqdm(views, desc="Evaluating", unit="frame"):
            strict, source = poses[[view]], footage.capture.views[view]
            target = {view: Target.cut_out(footage, view, path[view])}
            fitted = align(model, figure, evidence.select(slice(view, view + 1)), target, strict, freedom, shrinks)
            photo, mask = footage.image(view), footage.mask(view)
            for name, pose in (("strict", strict), ("fitted", fitted)):
                image, alpha = model.render(pose[0], path[view])
                write_image(folder / name / source.png_name, straight_rgba(image, alpha))
                if (mask > 127).any():
                    scores[name][source.frame] = score(image.numpy(), alpha.numpy(), photo, mask)
        protocols = {
            name: ProtocolScores(description=PROTOCOLS[name], mean=mean_scores([*rows.values()]), frames=rows)
            for name, rows in scores.items()
            if rows
        }
        Metrics(protocols=protocols).save(folder / METRICS_FILE)


def straight_rgba(image: Tensor, alpha: Tensor) -> np.ndarray:
    """(H, W, 4) uint8 with straight alpha, from a render over black."""
    rgba = torch.cat([image / alpha[..., None].clamp(min=1e-4), alpha[..., None]], -1)
    return (255 * rgba.clamp(0, 1)).round().byte().numpy()


def _scored_views(footage: Footage, frames: tuple[int, ...] | None) -> list[int]:
    held_out = {footage.capture.views[view].frame: view for view in footage.views(held_out=True)}
    if frames is None:
        valid = [view for view in held_out.values() if footage.observations.valid[view]]
        return list(spread(valid, _DEFAULT_COUNT))
    if strays := sorted(set(frames) - set(held_out)):
        raise SplatarError(f"eval.frames names frame {strays[0]}, which is not held out; see split.test_frames.")
    return sorted({held_out[frame] for frame in frames})
