"""Runs DECA's coarse encoder. It is a script for envs/deca.yaml, where there is no splatar.

python deca_worker.py CHECKOUT WEIGHTS DEVICE JOB.npz RESULT.npz
"""

import sys
from typing import Any

import numpy as np

_BATCH = 16
_MARGIN = 1.1 * 1.25  # DECA's two, from the bounds of 68 landmarks to its crop


def crop(path: str, box: np.ndarray, side: int) -> np.ndarray:
    """(3, side, side) from 0 to 1. As in DECA's loader, the square's corners fall on the corner pixels' centres."""
    from PIL import Image

    size = int(_MARGIN * (box[2:] - box[:2]).mean())
    step = size / (side - 1)
    left, top = (box[:2] + box[2:] - size - step) / 2
    with Image.open(path) as image:
        affine = Image.Transform.AFFINE, (step, 0, left, 0, step, top), Image.Resampling.BILINEAR
        return np.asarray(image.convert("RGB").transform((side, side), *affine), np.float32).transpose(2, 0, 1) / 255


def main(checkout: str, weights: str, device: str, job: str, result: str) -> None:
    import torch

    sys.path.insert(0, checkout)
    # DECA's own class would also build a renderer, which needs PyTorch3D, and would go on without weights.
    from decalib.models.encoders import ResnetEncoder
    from decalib.utils.config import cfg

    device = "cuda" if device == "cuda" or (device == "auto" and torch.cuda.is_available()) else "cpu"
    sizes = {name: cfg.model[f"n_{name}"] for name in cfg.model.param_list}
    encoder = ResnetEncoder(outsize=sum(sizes.values()))
    state = torch.load(weights, map_location="cpu", weights_only=True).get("E_flame", {})
    if encoder.load_state_dict(state, strict=False).missing_keys:
        sys.exit(f"{weights} does not hold DECA's encoder.")
    encoder.to(device).eval()

    with np.load(job) as file, torch.no_grad():
        views, outputs = list(zip(file["images"].tolist(), file["boxes"], strict=True)), []
        for start in range(0, len(views), _BATCH):
            crops = np.stack([crop(*view, cfg.dataset.image_size) for view in views[start : start + _BATCH]])
            outputs.append(encoder(torch.from_numpy(crops).to(device)).cpu())
    codes: dict[str, Any] = dict(zip(sizes, torch.cat(outputs).split(list(sizes.values()), 1), strict=True))
    pose = codes["pose"]
    np.savez(result, root_pose=pose[:, :3], jaw_pose=pose[:, 3:], expr=codes["exp"], shape=codes["shape"])


if __name__ == "__main__":
    main(*sys.argv[1:])
