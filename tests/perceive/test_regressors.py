"""The regressors' adapters, on miniature checkouts that have the real ones' module names and calls."""

import sys

import cv2
import numpy as np
import pytest
import torch

from splatar.cli.pipeline.regressors import run_deca, run_hand4whole
from splatar.errors import SplatarError
from splatar.formats.capture import CAPTURE_FILE, Capture, View
from splatar.formats.observations import OBSERVATIONS_FILE, Observations
from splatar.formats.parameters import Parameters
from splatar.perceive.regressors.checkouts import WEIGHTS, missing_for
from splatar.perceive.regressors.deca_worker import crop
from splatar.settings.body import RegressorSettings

# Each network gives its weights times the red in its crop.
DECA = {
    "decalib/models/encoders.py": """
import torch
class ResnetEncoder(torch.nn.Linear):
    def __init__(self, outsize): super().__init__(1, outsize, bias=False)
    def forward(self, images): return super().forward(images[:, :1].mean((2, 3)))
""",
    "decalib/utils/config.py": """
class Node(dict): __getattr__ = dict.__getitem__
sizes = dict(shape=100, tex=50, exp=50, pose=6, cam=3, light=27)
cfg = Node(model=Node({f"n_{k}": v for k, v in sizes.items()}, param_list=list(sizes)), dataset=Node(image_size=224))
""",
}
HAND4WHOLE = {
    "main/config.py": "from utils.dir import make_folder\nmake_folder('output')\nclass cfg: input_img_shape = (8, 6)",
    "main/model.py": """
import torch, torchgeometry
from utils.smplx import smplx
smplx.create("", "smpl", gender="MALE").J_regressor.numpy()
class Model(torch.nn.Linear):
    def forward(self, inputs, targets, meta_info, mode):
        poses = super().forward(inputs["img"][:, :1].mean((2, 3)).cuda())
        poses[:, :3] = torchgeometry.rotation_matrix_to_angle_axis(torch.eye(4)[None, [1, 2, 0]])
        names = "root", "body", "lhand", "rhand", "jaw"
        return {f"smplx_{name}_pose": part for name, part in zip(names, poses.split([3, 63, 45, 45, 3], 1))}
def get_model(mode): return Model(1, 159, bias=False)
""",
    "common/utils/dir.py": "make_folder = None",
    "common/utils/smplx.py": "class smplx: create = None",
    "common/utils/preprocessing.py": """
import cv2
def load_img(path): return cv2.imread(path)[..., ::-1].astype("float32")
def process_bbox(box, width, height): return [round(value) for value in box]
def generate_patch_image(image, box, *others): return (image[box[1] :, box[0] :][: box[3], : box[2]],)
""",
}
REDS = (0.2, 0.4, 0.6, 1.0)


@pytest.fixture
def footage(tmp_path):
    """Somebody in a red square. Frame 10 shows nobody, and frame 30 is held out."""
    views = [View(image=f"{index}.png", frame=10 * index, held_out=index == 3) for index in range(4)]
    for view, red in zip(views, REDS, strict=True):
        picture = np.zeros((100, 120, 3), np.uint8)
        picture[20:70, 50:100, 2] = round(255 * red)
        cv2.imwrite(str(tmp_path / view.image), picture)
    Capture(fps=30, frame_count=31, width=120, height=100, views=views).save(tmp_path / CAPTURE_FILE)
    points = np.random.default_rng(0).uniform((60, 30), (90, 60), (4, 133, 2))
    Observations.of_whole_body(points, np.ones((4, 133)) * [[1], [0], [1], [1]]).save(tmp_path / OBSERVATIONS_FILE)
    return tmp_path


def checked_out(folder, name, sources, weights):
    settings = RegressorSettings(python=sys.executable, **{name: folder})
    for file, text in ({item.name: "" for item in missing_for(settings, name)} | sources).items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)
    torch.save(weights, folder / WEIGHTS[name])
    return settings


def test_deca(footage):
    codes, folder = np.arange(236) / 236, footage / "my DECA"
    settings = checked_out(folder, "deca", DECA, {"E_flame": {"weight": torch.tensor(codes)[:, None]}})
    before = sorted(folder.rglob("*"))
    run_deca(footage, footage, footage / "deca.npz", settings, "cpu")
    found = Parameters.load(footage / "deca.npz")
    assert (found.frames.tolist(), found.expression_space) == ([0, 20, 30], "flame")
    np.testing.assert_allclose(found.expression, np.outer([0.2, 0.6, 1], codes[150:200]), atol=1e-3)
    np.testing.assert_allclose(found.rotations[2, 22], codes[203:206], atol=1e-3)
    np.testing.assert_allclose(found.shape, 0.4 * codes[:100], atol=1e-3)  # The held-out frame has no say.
    assert sorted(folder.rglob("*")) == before


def test_hand4whole(footage):
    values = np.arange(159, dtype=np.float32) / 159
    weights = {"network": {"module.weight": torch.tensor(values)[:, None]}}
    run_hand4whole(
        footage, footage, footage / "out.npz", checked_out(footage / "h", "hand4whole", HAND4WHOLE, weights), "cpu"
    )
    found = Parameters.load(footage / "out.npz")
    assert (found.frames.tolist(), found.relaxed_hands, found.in_camera) == ([0, 20, 30], True, True)
    np.testing.assert_allclose(
        found.rotations[1, [*range(1, 22), *range(25, 55), 22]].ravel(), 0.6 * values[3:], atol=1e-3
    )
    np.testing.assert_allclose(found.rotations[:, 0], -2 * np.pi / 3**1.5, atol=1e-5)


def test_missing_or_other_weights_stop_the_run(footage):
    settings = checked_out(footage / "DECA", "deca", DECA, {"E_detail": {}})
    with pytest.raises(SplatarError, match="does not hold DECA's encoder"):
        run_deca(footage, footage, footage / "deca.npz", settings, "cpu")
    (footage / "DECA" / WEIGHTS["deca"]).unlink()
    with pytest.raises(SplatarError, match=r"deca_model\.tar .* https://github\.com/yfeng95/DECA"):
        run_deca(footage, footage, footage / "deca.npz", settings, "cpu")
    assert not (footage / "deca.npz").exists()


def test_decas_crop_spans_its_margins_round_the_landmarks(tmp_path):
    rows, columns = np.mgrid[:256, :256].astype(np.uint8)
    cv2.imwrite(str(tmp_path / "ramps.png"), np.dstack([rows, rows, columns]))
    x, y, _ = 255 * crop(str(tmp_path / "ramps.png"), np.array([70.5, 80.5, 130.5, 180.5]), 224)
    np.testing.assert_allclose([x[9, 0], x[9, -1], y[0, 9], y[-1, 9]], [45, 155, 75, 185], atol=1.01)
