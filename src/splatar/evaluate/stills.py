"""Frames of the video, with what splatar found in them and what it made of them."""

from pathlib import Path

import cv2
import numpy as np

from splatar.body.model import BodyModel
from splatar.capture.footage import Footage
from splatar.capture.splits import spread
from splatar.evaluate.overlays import overlay_mesh
from splatar.evaluate.scores import RENDERED, Metrics
from splatar.evaluate.sheet import Tiles
from splatar.formats.images import read_image
from splatar.formats.landmarks import LANDMARK_GROUPS
from splatar.formats.motion import Pose
from splatar.geometry.cameras import Camera

Box = tuple[int, int, int, int]  # left, top, width and height in pixels

_OUTLINE, _LANDMARK = (255, 214, 0), (0, 255, 200)
_SUBPIXEL_BITS = 4
_MESH_OPACITY = 0.4  # Any more, and the person looks undressed.


def telling_views(errors: np.ndarray, valid: np.ndarray, count: int = 4) -> list[int]:
    """Valid views spread over the video, and last the one whose (N,) error is largest."""
    views = np.flatnonzero(valid).tolist()
    worst = max(views, key=np.nan_to_num(errors).__getitem__)
    return [*spread([view for view in views if view != worst], count)[: count - 1], worst]


def tracking_still(footage: Footage, view: int, body: BodyModel, pose: Pose, camera: Camera, size: int) -> np.ndarray:
    """Side by side: the frame with its landmarks and its mask's outline, and with the fitted mesh."""
    mask = footage.mask(view)
    box = _around(mask)
    photo = _cut(footage.image(view), box, size)
    height, width = photo.shape[:2]
    camera = camera.cropped(*box).resized(width, height)
    meshed = overlay_mesh(photo, body.posed(body.template, body.joints, pose), body.faces, camera, _MESH_OPACITY)

    outlines, _ = cv2.findContours((_cut(mask, box, size) > 127).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(photo, outlines, -1, _OUTLINE, 1, cv2.LINE_AA)
    points = (footage.observations.points[view] - box[:2]) * (width / box[2], height / box[3]) - 0.5
    for name, group in LANDMARK_GROUPS.items():
        seen = points[group][footage.observations.confidence[view, group] > 0]
        radius = 2.5 if name == "body" else 1
        # One dot for each cell of a grid, or a distant face would vanish under them.
        for point in seen[np.unique(seen // (5 * radius), axis=0, return_index=True)[1]]:
            x, y, reach = (round(value * 2**_SUBPIXEL_BITS) for value in (*point, radius))
            cv2.circle(photo, (x, y), reach, _LANDMARK, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
    return np.hstack([photo, meshed])


def held_out_stills(
    footage: Footage, metrics: Metrics, evaluation: Path, size: int, count: int = 3
) -> dict[int, Tiles]:
    """By source frame: the `photo`, and each protocol's render over white."""
    views = footage.capture.test_views()
    stills = {}
    for frame in spread(sorted({frame for scores in metrics.protocols.values() for frame in scores.frames}), count):
        view = views[frame]
        box = _around(footage.mask(view))
        stills[frame] = {"photo": _cut(footage.image(view), box, size)}
        for protocol in filter(metrics.protocols.__contains__, RENDERED):
            rgba = _cropped(read_image(evaluation / protocol / footage.capture.views[view].png_name), box)
            white = 255 - (255 - rgba[..., :3]) * (rgba[..., 3:] / np.float32(255))
            stills[frame][protocol] = _scaled(white.round().astype(np.uint8), size)
        if "background_fitted" in metrics.protocols:
            picture = read_image(evaluation / "background_fitted" / footage.capture.views[view].png_name)
            stills[frame]["fitted, in its scene"] = _cut(picture, box, size)
    return stills


def _around(mask: np.ndarray) -> Box:
    """The person with a margin, square if there is room, or the whole picture if the mask is empty."""
    left, top, width, height = cv2.boundingRect((mask > 127).astype(np.uint8))
    if not width:
        return 0, 0, mask.shape[1], mask.shape[0]
    margin = max(width, height) // 12
    left, width = _widened(left, width, max(width + margin, height + margin), mask.shape[1])
    top, height = _widened(top, height, height + margin, mask.shape[0])
    return left, top, width, height


def _widened(start: int, length: int, wanted: int, limit: int) -> tuple[int, int]:
    """The start and length of a longer span about the same middle, slid to lie between 0 and `limit`."""
    wanted = min(wanted, limit)
    return min(max(start - (wanted - length) // 2, 0), limit - wanted), wanted


def _cut(image: np.ndarray, box: Box, size: int) -> np.ndarray:
    return _scaled(_cropped(image, box), size)


def _cropped(image: np.ndarray, box: Box) -> np.ndarray:
    left, top, width, height = box
    return image[top : top + height, left : left + width]


def _scaled(image: np.ndarray, size: int) -> np.ndarray:
    """With `size` pixels on its longer side."""
    factor = size / max(image.shape[:2])
    shape = [max(round(side * factor), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, shape, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)
