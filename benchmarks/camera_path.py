"""Compare the cameras in a result of `splatar demo --moving` with those that filmed it.

python benchmarks/camera_path.py results/demo-moving/cameras.json
"""

import argparse
import math
from pathlib import Path

import roma
import torch

from splatar.cli.messages import plain_errors
from splatar.demo.video import FRAME_COUNT, handheld_cameras
from splatar.formats.cameras import Cameras
from splatar.geometry.cameras import CameraPath


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cameras", type=Path)
    cameras = Cameras.load(parser.parse_args().cameras)
    filming = handheld_cameras((cameras.width, cameras.height), FRAME_COUNT)
    true = torch.stack([filming[view.frame].position for view in cameras.views])
    found, length = CameraPath.of(cameras).viewmats.inverse()[:, :3, 3], true.diff(dim=0).norm(dim=1).sum()

    turn, _, scale = roma.rigid_points_registration(found, true, compute_scaling=True)
    print(f"path length    {length:6.2f} m")
    for name, factor in ("as found", 1), ("rescaled", scale):
        misses = (factor * (found - found.mean(0)) @ turn.T + true.mean(0) - true).norm(dim=1)
        print(f"{name}       {1000 * misses.max():6.1f} mm at most, {misses.max() / length:.2%} of the length")
    print(f"size           {1 / scale:6.3f} of the true one")
    print(f"up direction   {math.degrees(turn[1, 1].clamp(-1, 1).acos()):6.1f} degrees off")
    print(f"height         {1000 * (found - true)[:, 1].mean():6.0f} mm off")
    print(f"focal length   {cameras.views[0].K[0][0] / filming[0].K[0, 0]:6.3f} of the true one")


if __name__ == "__main__":
    with plain_errors():
        main()
