"""Playing a motion in the captured scene."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.errors import SplatarError
from splatar.formats.motion import Pose
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import CameraPath
from splatar.motion.kinematics import outermost, over_surface
from splatar.motion.sources import Take, read_take
from splatar.scene.model import SCENE_FILE, Scene

_DEPTH_STEP = 0.25  # metres


@dataclass(frozen=True)
class InScene:
    scene: Scene
    own: Take  # the video's own motion, which says where in the scene the floor and the person were

    @staticmethod
    def load(avatar: Avatar, folder: Path | None) -> "InScene":
        if folder is None:
            raise SplatarError("The scene lies beside the avatar's file, so give the avatar as a path.")
        if not (folder / SCENE_FILE).is_file():
            raise SplatarError(f"There is no {folder / SCENE_FILE}; it is trained with the setting scene.enabled.")
        return InScene(Scene.load(folder / SCENE_FILE), read_take(avatar, folder))

    def play(
        self, avatar: Avatar, poses: Pose, cameras: CameraPath, shapes: Mapping[str, Tensor]
    ) -> Iterator[np.ndarray]:
        """(H, W, 3) uint8 for each pose, on the avatar's device. Poses and cameras are in the upright world."""
        back = self.own.placement.inverse()
        poses, cameras = back.poses(poses), replace(cameras, viewmats=back.viewmats(cameras.viewmats))
        body = to_device(avatar.body, "cpu")
        nearest = over_surface(
            body, poses, outermost(body), lambda points, rows: cameras.select(rows).to_camera(points)[..., 2].amin(1)
        )
        nearest = (nearest / _DEPTH_STEP).floor() * _DEPTH_STEP
        views = torch.cat([cameras.viewmats.flatten(1), cameras.K.flatten(1), nearest[:, None]], 1)
        scene, poses, cameras = to_device((self.scene, poses, cameras), avatar.rows.device)
        for index in range(len(poses)):
            if index == 0 or not views[index].equal(views[index - 1]):  # A still camera's scene is seldom drawn.
                layers = scene.layers(float(nearest[index]), cameras[index])
            weights = {name: float(values[index]) for name, values in shapes.items()}
            image = layers.around(*avatar.render(poses[index], cameras[index], weights))[0]
            yield image.mul(255).add_(0.5).clamp_(0, 255).byte().numpy(force=True)
