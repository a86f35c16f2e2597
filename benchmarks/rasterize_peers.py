"""Other rasterisers behind the arguments of `splatar.render.rasterize`, each called as its own trainer would."""

import runpy
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

Peer = Callable[..., tuple[Tensor, ...]]


def gsplat(viewmat: Tensor, K: Tensor, **rest: Any) -> tuple[Tensor, ...]:
    from gsplat import rasterization

    image, alpha, _ = rasterization(viewmats=viewmat[None], Ks=K[None], packed=False, **rest)
    return image[0], alpha[0, ..., 0]


class Inria:
    """For centred cameras. It gives no alpha. The settings are made once a camera, outside the time."""

    def __init__(self) -> None:
        self.K: Tensor | None = None

    def __call__(self, viewmat: Tensor, K: Tensor, width: int, height: int, **splats: Tensor) -> tuple[Tensor, ...]:
        from diff_gaussian_rasterization import GaussianRasterizationSettings, GaussianRasterizer

        if K is not self.K:
            x, y, black = width / 2 / float(K[0, 0]), height / 2 / float(K[1, 1]), K.new_zeros(3)
            frustum = K.new_tensor([[1 / x, 0, 0, 0], [0, 1 / y, 0, 0], [0, 0, 1, 0], [0, 0, 1, 0]])
            matrices = viewmat.T.contiguous(), (frustum @ viewmat).T.contiguous()
            values = height, width, x, y, black, 1.0, *matrices, 0, black, False, False, False
            settings = GaussianRasterizationSettings(*values[: len(GaussianRasterizationSettings._fields)])
            self.K, self.rasterizer = K, GaussianRasterizer(settings)
        image = self.rasterizer(
            means3D=splats["means"],
            means2D=torch.empty_like(splats["means"]),
            opacities=splats["opacities"][:, None],
            colors_precomp=splats["colors"],
            scales=splats["scales"],
            rotations=splats["quats"],
        )[0]
        return (image.permute(1, 2, 0),)


def find_peers(device: torch.device, adapters: list[Path]) -> dict[str, Peer]:
    installed: dict[str, Peer] = {"gsplat": gsplat, "diff_gaussian_rasterization": Inria()}
    peers = {name: peer for name, peer in installed.items() if device.type == "cuda" and find_spec(name)}
    return peers | {str(path): runpy.run_path(str(path))["rasterize"] for path in adapters}
