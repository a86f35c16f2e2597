"""Time the Gaussian rasteriser beside its floor, and beside whichever peers there are.

    python benchmarks/rasterize.py [--scene NAME]... [--device D] [--threads N] [--peer ADAPTER.py]...

On a GPU, gsplat and diff-gaussian-rasterization are timed if they are installed.
An adapter is a Python file that defines `rasterize` with the first nine arguments and the results of
`splatar.render.rasterize`. It always gets quaternions and three scales.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import roma
import torch
from rasterize_floor import count_blends, floors, measure_peaks
from rasterize_peers import Peer, find_peers
from torch import Tensor

from splatar.devices import choose_device
from splatar.formats.tensors import to_device
from splatar.render import rasterize, rasterize_axes
from splatar.render.threads import use_threads

Scene = dict[str, Any]
DISTANCE = 3.0  # metres from the camera

# A figure 1.75 m tall made of upright ellipsoids: centre x and y, then the three radii.
LIMBS = [(0.0, -0.75, 0.09, 0.12, 0.10), (0.0, -0.27, 0.19, 0.38, 0.13)]
LIMBS += [(side * 0.25, -0.22, 0.055, 0.36, 0.055) for side in (-1, 1)]
LIMBS += [(side * 0.10, 0.42, 0.09, 0.46, 0.09) for side in (-1, 1)]


def surface(count: int) -> tuple[Tensor, Tensor]:
    """Points (N, 3) spread over the figure ring by ring, like a mesh's vertices, and their normals."""
    limbs = torch.tensor(LIMBS)
    areas = limbs[:, 3] * (limbs[:, 2] + limbs[:, 4])
    counts = (areas.cumsum(0) / areas.sum() * count).round().long().diff(prepend=torch.tensor([0]))
    points, normals = [], []
    for limb, n in zip(limbs, counts.tolist(), strict=True):
        along = (torch.arange(n) + 0.5) / n
        y, turn = 2 * along - 1, 2 * math.pi * along * math.sqrt(n * limb[3] / limb[2] / math.pi)
        sphere = torch.stack([(1 - y * y).sqrt() * turn.cos(), y, (1 - y * y).sqrt() * turn.sin()], 1)
        points.append(sphere * limb[2:] + torch.tensor([limb[0], limb[1], DISTANCE]))
        normals.append(torch.nn.functional.normalize(sphere / limb[2:]))
    return torch.cat(points), torch.cat(normals)


def camera(width: int, height: int) -> Scene:
    focal = 0.95 * height * DISTANCE / 1.75
    K = torch.tensor([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    return {"viewmat": torch.eye(4), "K": K, "width": width, "height": height}


def person(count: int, width: int, height: int, sigma: float) -> Scene:
    """Opaque isotropic splats of about `sigma` pixels, on the figure's front and back."""
    view = camera(width, height)
    scales = sigma * DISTANCE / view["K"][0, 0] * (0.8 + 0.4 * torch.rand(count))
    splats = {"means": surface(count)[0], "quats": None, "scales": scales, "opacities": torch.ones(count)}
    return splats | {"colors": torch.rand(count, 3)} | view


def avatar(count: int, width: int, height: int, sigma: float) -> Scene:
    """What training draws: flat splats along the surface, transparent where they face away."""
    scene = person(count, width, height, sigma)
    means, normals = surface(count)
    tangents = torch.nn.functional.normalize(torch.linalg.cross(normals, torch.randn(count, 3)))
    frames = torch.stack([tangents, torch.linalg.cross(normals, tangents), normals], dim=2)
    facing = torch.cosine_similarity(normals, means) < 0.1
    return scene | {
        "quats": roma.quat_xyzw_to_wxyz(roma.rotmat_to_unitquat(frames)),
        "scales": scene["scales"][:, None] * torch.tensor([1.2, 0.8, 0.0]),
        "opacities": 0.98 * facing,
    }


def cloud(count: int, width: int, height: int, sigma: float) -> Scene:
    """Translucent splats of all shapes and sizes, in no order, filling the view like a background."""
    view = camera(width, height)
    pixels = torch.rand(count, 3) * torch.tensor([width, height, 0]) + torch.tensor([0, 0, 1])
    depths = 2 + 6 * torch.rand(count, 1)
    return view | {
        "means": depths * pixels @ view["K"].inverse().T,
        "quats": torch.nn.functional.normalize(torch.randn(count, 4)),
        "scales": sigma * depths / view["K"][0, 0] * (0.7 * torch.randn(count, 3)).exp(),
        "opacities": torch.rand(count),
        "colors": torch.rand(count, 3),
    }


SCENES = {
    "tiny": partial(person, 2_000, 128, 128, 1.3),
    "avatar-small": partial(avatar, 60_000, 350, 900, 1.5),
    "avatar-large": partial(avatar, 200_000, 700, 1000, 1.0),
    "person": partial(person, 167_000, 1024, 1024, 1.3),
    "cloud-720p": partial(cloud, 300_000, 1280, 720, 2.0),
    "cloud": partial(cloud, 500_000, 1920, 1080, 2.0),
    "blobs": partial(cloud, 20_000, 960, 540, 12.0),
}


def with_axes(scene: Scene) -> Scene:
    rotations = roma.unitquat_to_rotmat(roma.quat_wxyz_to_xyzw(scene["quats"]))
    rest = {name: value for name, value in scene.items() if name not in ("quats", "scales")}
    return rest | {"axes": rotations * scene["scales"][:, None]}


def with_quats(scene: Scene) -> Scene:
    if scene["quats"] is not None:
        return scene
    quats = torch.tensor([1.0, 0, 0, 0]).repeat(len(scene["means"]), 1)
    return scene | {"quats": quats, "scales": scene["scales"][:, None].repeat(1, 3)}


def milliseconds(action: Callable[[], object], seconds: float, device: torch.device) -> float:
    """The median of at least three runs, after one to warm up. On a GPU a run is ten calls, queued without a pause."""
    calls, times = 1 if device.type == "cpu" else 10, []
    while len(times) < 4 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        for _ in range(calls):
            action()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:]) / calls


def actions(draw: Peer, scene: Scene) -> list[Callable[[], object]]:
    """Forward, and forward and backward."""
    names = [name for name, value in scene.items() if torch.is_tensor(value) and name not in ("viewmat", "K")]
    weights = [torch.randn_like(output) for output in draw(**scene)]

    def step() -> None:
        leaves = {name: scene[name].detach().requires_grad_() for name in names}
        torch.autograd.grad(draw(**scene | leaves), list(leaves.values()), weights)

    return [lambda: draw(**scene), step]


def captured(action: Callable[[], object]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        action()
    return graph.replay


def show(label: str, times: list[float], remark: str = "") -> None:
    print(f"  {times[0]:9.3f} {times[1]:9.3f}   {label}{remark}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scene", action="append", choices=SCENES)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=1.0, help="least time spent on each figure")
    parser.add_argument("--peer", action="append", type=Path, default=[], help="an adapter for another rasteriser")
    options = parser.parse_args()
    use_threads(options.threads)
    device = choose_device(options.device)
    timed = partial(milliseconds, seconds=options.seconds, device=device)
    peers, peaks = find_peers(device, options.peer), measure_peaks(device, timed)
    print(f"{device}: {peaks.bytes_per_ms / 1e6:.0f} GB/s, {peaks.operations_per_ms / 1e6:.0f} GFLOP/s")
    print("Milliseconds forward, and forward and backward.")
    for name in options.scene or SCENES:
        torch.manual_seed(0)
        scene = SCENES[name]()
        draw, given = (rasterize_axes, with_axes(scene)) if name.startswith("avatar") else (rasterize, scene)
        given, general = to_device(given, device), to_device(with_quats(scene), device)
        image, alpha = draw(**given)
        blends = count_blends(with_quats(scene), alpha)
        print(f"{name}: {len(scene['means']):,} splats at {scene['width']}x{scene['height']}, {blends:.2g} blends")
        for label, times in zip(["floor by bytes", "floor by arithmetic"], floors(given, blends, peaks), strict=True):
            show(label, times)
        ours = [timed(action) for action in actions(draw, given)]
        show("splatar", ours)
        if device.type == "cuda":
            show("splatar, in a CUDA graph", [timed(captured(action)) for action in actions(draw, given)])
        for label, peer in peers.items():
            theirs = [timed(action) for action in actions(peer, general)]
            psnr = -10 * (image - peer(**general)[0]).square().mean().log10()
            ratios = " and ".join(f"{a / b:.1f}x" for a, b in zip(theirs, ours, strict=True))
            show(label, theirs, f": {ratios} as long; the images agree to {psnr:.1f} dB")


if __name__ == "__main__":
    main()
