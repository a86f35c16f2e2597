"""Time a whole training step, an alignment and an animation frame, beside their floors and any peer's rasteriser.

    python benchmarks/training.py [--scene NAME]... [--device D] [--threads N] [--peer ADAPTER.py]... [--profile]

The subject is the body model, painted and turning, and the picture is not cropped to it. `rasterize.py` describes the
adapters. A peer draws the same posed splats: first all of them, then only those that splatar has not culled.
"""

import argparse
import cProfile
import itertools
import os
import pstats
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from rasterize import actions, milliseconds
from rasterize_floor import Peaks, count_blends, floors, measure_peaks
from rasterize_peers import find_peers

from splatar.avatar.binding import PlacedSplats
from splatar.avatar.file import StoredSplats
from splatar.avatar.model import Avatar
from splatar.avatar.player import Player
from splatar.body.model import BodyModel
from splatar.cli.pipeline import cache
from splatar.cli.pipeline.execute import available_cores, load_function
from splatar.devices import choose_device
from splatar.fit.evidence import OUTLINE_POINTS, Evidence
from splatar.fit.freedom import Freedom
from splatar.formats.motion import Pose
from splatar.formats.skeleton import JOINT_NAMES
from splatar.formats.tensors import to_device
from splatar.geometry.cameras import Camera, CameraPath, intrinsics, look_at, transform
from splatar.motion.builtin import turning
from splatar.render.threads import use_threads
from splatar.render.triangles import interpolate, rasterize_triangles
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.targets import Target
from splatar.train.trainer import Course, Phase, Trainer

SCENES = {"tiny": (40_000, 128), "small": (52_000, 540), "large": (300_000, 1080)}  # most splats, and pixels a side
VIEWS, FRAME_SIDE = 8, 1024
# What a step and a frame add to the rasteriser's floor, as (bytes, operations). A splat's: its binding and row, and in
# a step Adam's state, read and written. A vertex's: its weights and frame, and in a step its parameters with theirs.
STEP_COSTS = {"splat": (600, 600), "vertex": (900, 900), "pixel": (4, 400)}
FRAME_COSTS = {"splat": (88, 170), "vertex": (400, 400), "pixel": (3, 12)}


def as_in_a_stage(threads: int) -> None:
    """The same allocator settings. Numba is imported already, so its limit must stay."""
    load_function("splatar.train.trainer", "Trainer", int(os.environ.get("NUMBA_NUM_THREADS", available_cores())))
    use_threads(threads)


def camera_of(side: int) -> Camera:
    viewmat = look_at(torch.tensor([0, -0.05, 3.0]), torch.tensor([0, -0.05, 0.0]))
    return Camera(viewmat, intrinsics(1.6 * side, side, side), side, side)


def trainer_of(body: BodyModel, max_splats: int, side: int, device: torch.device) -> Trainer:
    poses, camera = turning(body.rig.at_rest(), VIEWS), camera_of(side)
    paint = torch.cat([0.5 + 0.4 * (90 * body.template).sin(), torch.ones(len(body.template), 1)], 1)
    targets = []
    for posed in body.posed(body.template, body.joints, poses):
        fragments = rasterize_triangles(posed, body.faces, camera.viewmat, camera.K, side, side)
        targets.append(Target((255 * interpolate(paint, body.faces, fragments)).round().byte(), camera))
    marks, nowhere = body.posed_landmarks(body.template, body.joints, poses), torch.zeros(VIEWS, OUTLINE_POINTS, 2)
    seen = camera.project(marks), torch.ones(marks.shape[:2]), transform(camera.viewmat, marks)
    path = CameraPath(camera.viewmat.repeat(VIEWS, 1, 1), camera.K.repeat(VIEWS, 1, 1), side, side)
    evidence = Evidence(torch.arange(VIEWS), torch.arange(VIEWS) / 2, *seen, nowhere, nowhere, path)
    freedom, still = Freedom.of(body.rig, JOINT_NAMES, expressions=True), torch.ones(VIEWS, len(paint))
    settings = AvatarSettings(spacing=0.5, max_splats=max_splats), TrainSettings()
    course = Course(evidence, targets, still, freedom, *settings, device=device)
    return Trainer(course, Phase(range(10**7), 1, 0), body, poses)


def scene_of(splats: PlacedSplats, camera: Camera) -> dict[str, Any]:
    """As `rasterize` takes it, on the CPU."""
    (means, axes, opacities, colors), camera = to_device((splats, camera), "cpu")
    shapes = StoredSplats.of(torch.cat([means, opacities[:, None], colors, axes.flatten(1)], 1))
    scene = {"means": means, "quats": shapes.quats, "scales": shapes.scales, "opacities": opacities, "colors": colors}
    return {name: values[opacities > 0] for name, values in scene.items()} | vars(camera)


def floor(avatar: Avatar, pose: Pose, camera: Camera, peaks: Peaks, *, backward: bool) -> str:
    splats = avatar.splats(pose, camera)[0]
    scene, costs = scene_of(splats, camera), STEP_COSTS if backward else FRAME_COSTS
    drawing = floors(scene, count_blends(scene, splats.draw(camera)[1]), peaks)
    counts = {"splat": len(scene["means"]), "vertex": len(avatar.shading), "pixel": camera.width * camera.height}
    by_bytes, by_arithmetic = (
        drawing[kind][backward] + sum(count * costs[name][kind] for name, count in counts.items()) / peaks[kind]
        for kind in range(2)
    )
    return f"floors {by_bytes:.2f} by bytes, {by_arithmetic:.2f} by arithmetic"


def show_profile(action: Callable[[], object], device: torch.device, calls: int = 50) -> None:
    print(f"Profile of {calls} calls:")
    profiler = cProfile.Profile() if device.type == "cpu" else torch.profiler.profile()
    with profiler:
        for _ in range(calls):
            action()
        torch.zeros((), device=device).item()  # waits for a GPU
    if isinstance(profiler, cProfile.Profile):
        pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(25)
    else:
        print(profiler.key_averages().table(sort_by="self_device_time_total", row_limit=30))


def playing(avatar: Avatar, pose: Pose, camera: Camera | None = None) -> Callable[[], object]:
    """What draws the next frame of a turn, and leaves it on the device."""
    poses, rows = turning(to_device(pose, "cpu"), 36), itertools.cycle(range(36))
    player = Player(avatar, poses, camera or camera_of(FRAME_SIDE))
    return lambda: player.draw(next(rows))


def run(name: str, device: torch.device, seconds: float, adapters: list[Path], profile: bool) -> None:
    timed = partial(milliseconds, seconds=seconds, device=device)
    trainer = trainer_of(BodyModel.load(cache.baked_body()), *SCENES[name], device)
    numbers, peaks = itertools.count(), measure_peaks(device, timed)

    def step() -> None:
        trainer.step(next(numbers))

    for _ in range(2 * VIEWS):  # a GPU runs each view once, then records it
        step()
    ours, avatar, pose, camera = timed(step), trainer.avatar(), trainer.poses[1], trainer.targets[0].camera
    frame, large = playing(avatar, pose), to_device(camera_of(FRAME_SIDE), device)
    print(f"{name}: {len(avatar.rows):,} splats on {device}, in milliseconds")
    print(f"{ours:9.2f}  step at {camera.width}²; {floor(avatar, pose, camera, peaks, backward=True)}")
    print(f"{timed(frame):9.2f}  frame at {FRAME_SIDE}²; {floor(avatar, pose, large, peaks, backward=False)}")
    for label, peer in find_peers(device, adapters).items():
        for splats in avatar.all_splats(pose), avatar.splats(pose, camera)[0]:
            scene = to_device(scene_of(splats, camera), device)
            theirs = timed(actions(peer, scene)[1])
            print(f"{theirs:9.2f}  {label} both ways, {len(scene['means']):,} splats: {theirs / ours:.1f} steps")
    print(f"{timed(trainer.align) / VIEWS:9.2f}  alignment, for each view", flush=True)
    for action in (step, frame) if profile else ():
        show_profile(action, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scene", action="append", choices=SCENES)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=2.0, help="least time spent on each figure")
    parser.add_argument("--peer", action="append", type=Path, default=[], help="an adapter for another rasteriser")
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    as_in_a_stage(options.threads)
    for name in options.scene or ("small", "large"):
        run(name, choose_device(options.device), options.seconds, options.peer, options.profile)


if __name__ == "__main__":
    main()
