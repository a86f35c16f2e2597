"""Runs Hand4Whole. It is a script for envs/hand4whole.yaml, where there is no splatar.

python hand4whole_worker.py CHECKOUT WEIGHTS DEVICE JOB.npz RESULT.npz
"""

import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

_PARTS = ("root_pose", "body_pose", "lhand_pose", "rhand_pose", "jaw_pose")


def _make_room_for(checkout: Path, on_gpu: bool) -> None:
    """Stand in for what the checkout expects of its surroundings, so that its files need no edits."""
    import torch
    from scipy.spatial.transform import Rotation

    sys.path[:0] = [str(checkout / "main"), str(checkout / "common")]
    if not on_gpu:
        torch.Tensor.cuda = torch.nn.Module.cuda = lambda self, *_: self  # type: ignore[method-assign, assignment]

    def axis_angles(matrices: Any) -> Any:
        return matrices.new_tensor(Rotation.from_matrix(matrices[..., :3].cpu().numpy()).as_rotvec())

    # It takes one function from torchgeometry, which runs on today's torch only if it is edited by hand.
    sys.modules["torchgeometry"] = SimpleNamespace(rotation_matrix_to_angle_axis=axis_angles)  # type: ignore[assignment]

    import utils.dir
    from utils.smplx import smplx

    # These serve only its training: the output folders, and SMPL, which would need another licence and chumpy.
    utils.dir.make_folder = lambda folder: None
    create, unused = smplx.create, SimpleNamespace(faces=None, J_regressor=torch.zeros(0))
    smplx.create = lambda path, kind, **options: unused if kind == "smpl" else create(path, kind, **options)


def main(checkout: str, weights: str, device: str, job: str, result: str) -> None:
    import torch

    _make_room_for(Path(checkout), device == "cuda" or (device == "auto" and torch.cuda.is_available()))
    from model import get_model
    from utils.preprocessing import generate_patch_image, load_img, process_bbox

    from config import cfg  # type: ignore[attr-defined]

    model = get_model("test")
    state = torch.load(weights, map_location="cpu", weights_only=True).get("network", {})
    absent = model.load_state_dict({key.removeprefix("module."): value for key, value in state.items()}, strict=False)
    if any(not key.startswith("smplx_layer.") for key in absent.missing_keys):
        sys.exit(f"{weights} does not hold Hand4Whole's network.")
    model.cuda().eval()

    found: dict[str, Any] = {part: [] for part in _PARTS}
    with np.load(job) as file, torch.no_grad():
        # One at a time, as in its demo: its cross products take the wrong axis in a batch of three.
        for path, box in zip(file["images"].tolist(), file["boxes"], strict=True):
            image = load_img(path)
            box = process_bbox([*box[:2], *(box[2:] - box[:2])], image.shape[1], image.shape[0])
            box = [0, 0, image.shape[1], image.shape[0]] if box is None else box
            patch = generate_patch_image(image, box, 1.0, 0.0, False, cfg.input_img_shape)[0]
            output = model({"img": torch.from_numpy(patch / 255).permute(2, 0, 1)[None].cuda()}, {}, {}, "test")
            for part in _PARTS:
                found[part].append(output[f"smplx_{part}"][0].cpu().numpy())
    np.savez(result, **found)


if __name__ == "__main__":
    main(*sys.argv[1:])
