"""The turntable stage: a video of the avatar from all round."""

from pathlib import Path

from splatar.avatar.model import Avatar
from splatar.motion.animation import render_animation
from splatar.motion.builtin import turntable as one_turn
from splatar.motion.sources import Take
from splatar.settings.outputs import AnimationSettings
from splatar.settings.sections import TurntableSettings


def render_turntable(avatar: Path, out: Path, turntable: TurntableSettings, device: str = "auto") -> None:
    model = Avatar.load(avatar)
    settings = AnimationSettings(size=(turntable.size, turntable.size), camera="fixed", framing="body")
    render_animation(model, Take(one_turn(model, turntable.frame_count)), out, settings, device=device)
