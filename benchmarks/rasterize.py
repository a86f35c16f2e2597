"""Time the Gaussian rasteriser, alone or beside a peer.

    python benchmarks/rasterize.py [--scene NAME]... [--threads N] [--peer ADAPTER.py]

An adapter is a Python file that defines `rasterize` with the first nine arguments and the results of
`splatar.render.rasterize`. It always gets quaternions and three scales.
"""

import argparse
import math
import runpy
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import roma
import torch
from torch import Tensor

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
    "cloud": partial(cloud, 500_000, 1920, 1080, 2.0),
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


def milliseconds(action: Callable[[], object], seconds: float) -> float:
    """The median of at least three calls, after one to warm up."""
    action()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(draw: Callable[..., tuple[Tensor, Tensor]], scene: Scene, seconds: float) -> tuple[float, float, Tensor]:
    """Milliseconds forward, and forward and backward, and the image."""
    names = [name for name, value in scene.items() if torch.is_tensor(value) and name not in ("viewmat", "K")]
    leaves = {name: scene[name].clone().requires_grad_() for name in names}
    image, alpha = draw(**scene)
    weights = torch.randn_like(image), torch.randn_like(alpha)

    def step() -> None:
        torch.autograd.grad(draw(**scene | leaves), list(leaves.values()), weights)

    return milliseconds(lambda: draw(**scene), seconds), milliseconds(step, seconds), image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scene", action="append", choices=SCENES)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=1.0, help="least time spent on each figure")
    parser.add_argument("--peer", help="an adapter for another rasteriser")
    options = parser.parse_args()
    use_threads(options.threads)
    peer = runpy.run_path(options.peer)["rasterize"] if options.peer else None
    for name in options.scene or SCENES:
        torch.manual_seed(0)
        scene = SCENES[name]()
        draw, given = (rasterize_axes, with_axes(scene)) if name.startswith("avatar") else (rasterize, scene)
        forward, both, image = measure(draw, given, options.seconds)
        print(f"{name:13} {len(scene['means']):7,} splats at {scene['width']}x{scene['height']}")
        print(f"  splatar  forward {forward:8.2f} ms   with backward {both:8.2f} ms", flush=True)
        if peer:
            peer_forward, peer_both, peer_image = measure(peer, with_quats(scene), options.seconds)
            psnr = -10 * (image - peer_image).square().mean().log10()
            print(f"  peer     forward {peer_forward:8.2f} ms   with backward {peer_both:8.2f} ms")
            print(f"  {peer_forward / forward:.1f}x and {peer_both / both:.1f}x; the images agree to {psnr:.1f} dB")


if __name__ == "__main__":
    main()
