"""The evaluation stage: held-out frames, drawn and scored under each protocol."""

from collections.abc import Iterator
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
from splatar.evaluate.protocols import HeldOut
from splatar.evaluate.scores import METRICS_FILE, PROTOCOLS, Metrics, ProtocolScores, Scores
from splatar.fit.evidence import Evidence
from splatar.formats.atomic import atomic_folder
from splatar.formats.cameras import Cameras
from splatar.formats.images import write_image
from splatar.formats.motion import Motion, Pose
from splatar.geometry.cameras import CameraPath
from splatar.settings.sections import EvalSettings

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
        for view, name, pose in _protocol_poses(model, footage, path, poses, views, eval.steps):
            source, mask = footage.capture.views[view], footage.mask(view)
            image, alpha = model.render(pose, path[view])
            write_image(folder / name / source.png_name, straight_rgba(image, alpha))
            if (mask > 127).any():
                scores[name][source.frame] = score(image.numpy(), alpha.numpy(), footage.image(view), mask)
        protocols = {
            name: ProtocolScores(description=PROTOCOLS[name], mean=mean_scores([*rows.values()]), frames=rows)
            for name, rows in scores.items()
            if rows
        }
        Metrics(protocols=protocols).save(folder / METRICS_FILE)


def _protocol_poses(
    avatar: Avatar, footage: Footage, path: CameraPath, poses: Pose, views: list[int], steps: int
) -> Iterator[tuple[int, str, Pose]]:
    if not views:
        return
    with tqdm(total=2 * len(views), desc="Evaluating", unit="pose") as progress:
        evidence = Evidence.gather(footage, path, list(range(len(poses))), outlines=False)
        held_out = HeldOut.of(avatar, footage, evidence, poses)
        strict = held_out.strict(max(steps // 4, 1))
        for view in views:
            yield view, "strict", strict[view]
            yield view, "fitted", held_out.fitted(view, strict[view], steps)
            progress.update(2)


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
