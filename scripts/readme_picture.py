"""Remake the README's picture from the results of `splatar demo`.

python scripts/readme_picture.py results/demo
"""

from pathlib import Path

import numpy as np
import torch
import typer
from PIL import Image, ImageDraw, ImageFont

from splatar import Avatar, Pose
from splatar.evaluate.sheet import over_white, turned
from splatar.formats.capture import CAPTURE_FILE, Capture
from splatar.motion.poses import named_pose

HEIGHT, CAPTION, GAP = 420, 34, 14  # pixels
POSES = {None: 150, "full stride": -60, "high kick": 50}  # degrees that the body turns


def video_frame(results: Path) -> np.ndarray:
    frames = results / "work" / "frames"
    with Image.open(frames / Capture.load(frames / CAPTURE_FILE).views[0].image) as image:
        return np.asarray(image.resize((round(image.width * HEIGHT / image.height), HEIGHT), Image.Resampling.LANCZOS))


def new_poses(avatar: Avatar) -> np.ndarray:
    """At one scale, each cut to its own width."""
    poses = Pose.concatenate([turned(named_pose(avatar, name), degrees)[None] for name, degrees in POSES.items()])
    camera, tiles = avatar.camera(poses, 2 * HEIGHT, HEIGHT), []
    for index in range(len(poses)):
        image, alpha = avatar.render(poses[index], camera)
        left, right = alpha.amax(0).nonzero()[[0, -1], 0].tolist()
        tiles.append(over_white(image, alpha)[:, left - GAP : right + GAP])
    return np.hstack(tiles)


def close_ups(avatar: Avatar) -> np.ndarray:
    def tile(pose: Pose, region: str) -> np.ndarray:
        camera = avatar.camera(pose, HEIGHT // 2, HEIGHT // 2, avatar.body.regions[region])
        return over_white(*avatar.render(pose, camera))

    hand = named_pose(avatar, "hands up", hands="spread fingers")
    return np.vstack([tile(turned(named_pose(avatar, face="smile"), -15), "head"), tile(hand, "left_hand")])


@torch.no_grad()
def main(results: Path, out: Path = Path(__file__).parents[1] / "docs" / "demo.jpg") -> None:
    avatar = Avatar.load(results / "avatar.safetensors")
    panels = {
        "the video, of a generated person": video_frame(results),
        "the avatar, in poses that the video does not show": new_poses(avatar),
        "its face and fingers": close_ups(avatar),
    }
    width = sum(panel.shape[1] + GAP for panel in panels.values()) - GAP
    picture, left = Image.new("RGB", (width, HEIGHT + CAPTION), "white"), 0
    for caption, panel in panels.items():
        picture.paste(Image.fromarray(panel), (left, 0))
        place = left + panel.shape[1] / 2, HEIGHT + CAPTION / 2
        ImageDraw.Draw(picture).text(place, caption, "#444", ImageFont.load_default(17), anchor="mm")
        left += panel.shape[1] + GAP
    picture.save(out, quality=88, optimize=True)


if __name__ == "__main__":
    typer.run(main)
