"""Named sets of vertices."""

import cv2
import numpy as np
import yaml

from splatar.body.anny.assets import data_path
from splatar.body.anny.bones import BONE
from splatar.body.anny.surface import Surface
from splatar.formats.skeleton import FINGER_JOINTS, SIDES

# The hairline: degrees around the head from the nose, and metres above the eyes.
_HAIRLINE = ((0, 35, 52, 66, 78, 92, 108, 135, 180), (0.068, 0.062, 0.04, 0.008, -0.008, 0.012, -0.015, -0.055, -0.068))


def find_regions(
    surface: Surface, vertices: np.ndarray, joints: np.ndarray, weights: np.ndarray, expressions: np.ndarray
) -> dict[str, np.ndarray]:
    """(V,) masks, from Anny's painted masks, the (V, B) weights and the (E, V, 3) expressions."""
    parts = surface.parts

    def moved_by(*bones: str) -> np.ndarray:
        return weights[:, [BONE[bone] for bone in bones]].sum(1)

    def painted(name: str) -> np.ndarray:
        grey = _corner_colours(surface, f"mpfb2/textures/mpfb_{name}.jpg")[..., 0]
        return parts["skin"] & _by_most_corners(surface, grey > 127)

    colours = yaml.safe_load(data_path("segmentation/body_parts_segmentation.yaml").read_bytes())["colors"]
    segments = _corner_colours(surface, "segmentation/body_parts_segmentation.png")

    def segment(*names: str) -> np.ndarray:
        inside = np.any([(segments == colours[name]).all(-1) for name in names], axis=0)
        return parts["skin"] & _by_most_corners(surface, inside)

    eye_cavity, mouth_cavity = segment("eye_cavity.L", "eye_cavity.R"), segment("mouth_cavity")
    outer = parts["skin"] & ~eye_cavity & ~mouth_cavity
    head = (moved_by("head", "left_eye", "right_eye") > 0.5) | ~outer
    ears = painted("ears")
    x, _, z = (vertices - joints[BONE["head"]] - [0, 0, 0.025]).T
    hairline = joints[BONE["left_eye"], 1] + np.interp(np.degrees(np.abs(np.arctan2(x, z))), *_HAIRLINE)
    scalp = outer & ~ears & (vertices[:, 1] > hairline)
    regions = {
        "head": head | scalp,
        "face": painted("face") & head & outer & ~scalp & ~ears,
        "scalp": scalp,
        "neck": (moved_by("neck", "head") > 0.5) & ~head & ~scalp,
        "ears": ears,
        "lips": painted("lips") & outer,
        "expressive": np.linalg.norm(expressions, axis=-1).max(0) > 2e-4,
        **{f"{side}_hand": moved_by(f"{side}_wrist") + weights[:, FINGER_JOINTS[side]].sum(1) > 0.5 for side in SIDES},
        "nails": painted("fingernails"),
        "feet": moved_by("left_ankle", "right_ankle", "left_foot", "right_foot") > 0.5,
        "eyes": parts["left_eye"] | parts["right_eye"],
        "eye_cavity": eye_cavity,
        "mouth_cavity": mouth_cavity,
        "teeth": parts["upper_teeth"] | parts["lower_teeth"],
        **{name: parts[name] for name in ("iris", "pupil", "gums", "tongue")},
    }
    return {name: mask if "hand" in name else mask | mask[surface.mirror] for name, mask in regions.items()}


def _corner_colours(surface: Surface, file: str) -> np.ndarray:
    """(F, 3 corners, RGB) from one of Anny's pictures."""
    picture = np.asarray(cv2.imdecode(np.fromfile(data_path(file), np.uint8), cv2.IMREAD_COLOR))[::-1, :, ::-1]
    column, row = np.moveaxis(surface.uvs * (np.array(picture.shape[1::-1]) - 1), -1, 0).round().astype(int)
    return picture[row, column]


def _by_most_corners(surface: Surface, corners: np.ndarray) -> np.ndarray:
    return np.bincount(surface.faces.ravel(), np.where(corners, 1, -1).ravel()) > 0
