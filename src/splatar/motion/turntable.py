"""A video of the avatar from all round."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from splatar.avatar.model import Avatar
from splatar.formats.video import write_video
from splatar.motion.builtin import turning
from splatar.settings.sections import TurntableSettings

_FPS = 30


@torch.no_grad()
def render_turntable(avatar: Path, out: Path, turntable: TurntableSettings) -> None:
    model = Avatar.load(avatar)
    camera = model.camera(turning(model.pose(), 8), turntable.size, turntable.size)
    poses = turning(model.pose(), turntable.frame_count)
    frames = (
        over_white(*model.render(poses[frame], camera)) for frame in trange(len(poses), desc="Turntable", unit="frame")
    )
    write_video(out, frames, _FPS)


def over_white(image: Tensor, alpha: Tensor) -> np.ndarray:
    """(H, W, 3) uint8, from a render over black."""
    return (image - alpha[..., None]).mul_(255).add_(255.5).clamp_(0, 255).byte().numpy()
