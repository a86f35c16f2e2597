"""COLMAP's sparse models, text or binary, as cameras."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation, Slerp

from splatar.errors import SplatarError
from splatar.formats.cameras import Cameras, Point, ViewCamera
from splatar.formats.capture import Capture
from splatar.formats.colmap_binary import check_counts

MAX_POINTS = 50_000
_MAX_DISTORTION = 0.5  # pixels of the stored frames, at their corners
_MAX_STRETCH = 0.01
_FAR = 1e12


def open_colmap(folder: Path) -> pycolmap.Reconstruction:
    """The model in `folder`, or in its `0`."""
    folder = folder / "0" if (folder / "0").is_dir() and not any(folder.glob("cameras.*")) else folder
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL.value
    try:
        check_counts(folder)
        model = pycolmap.Reconstruction(folder)
        poses = (image.cam_from_world().matrix() for image in model.images.values() if image.has_pose)
        lenses, points = (one.params for one in model.cameras.values()), [one.xyz for one in model.points3D.values()]
        if not all((np.abs(values) < _FAR).all() for values in (*poses, *lenses, points)):
            raise ValueError("not a number, or a vast one")
        sizes = [min(one.width, one.height, *one.calibration_matrix().diagonal()) for one in model.cameras.values()]
        if min(sizes, default=1) < 1 or not all(image.name for image in model.images.values()):
            raise ValueError("a camera with no size or focal length, or an image with no name")
        return model
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise SplatarError(
            f"{folder} is not a COLMAP model: it needs sound cameras, images and points3D files, as .txt or .bin."
        ) from error


def read_colmap(folder: Path, capture: Capture, names: Sequence[str]) -> Cameras:
    """`names` holds the name of each view's source image."""
    model = open_colmap(folder)
    images = _matched(names, [image for image in model.images.values() if image.has_pose])
    if len(images) < min(2, len(names)):
        raise SplatarError(f"The COLMAP model in {folder} has no cameras for these images, such as {names[0]}.")
    lenses = {key: _lens(model.cameras[key], capture, folder) for key in {one.camera_id for one in images.values()}}
    nearest = [min(images, key=lambda known: abs(known - row)) for row in range(len(names))]
    training = {image.image_id for row, image in images.items() if not capture.views[row].held_out}
    return Cameras(
        width=capture.width,
        height=capture.height,
        static=False,
        source="supplied",
        views=view_cameras(
            capture,
            [lenses[images[row].camera_id] for row in nearest],
            {row: image.cam_from_world().matrix() for row, image in images.items()},
        ),
        points=scene_points(model, training),
    )


def view_cameras(capture: Capture, K: Sequence[np.ndarray], located: dict[int, np.ndarray]) -> tuple[ViewCamera, ...]:
    """A camera for every view, given the (3, 4) view matrices of two or more. The rest are interpolated."""
    rows = sorted(located)
    known = np.stack([located[row] for row in rows])
    places = np.arange(len(capture.views)).clip(rows[0], rows[-1])
    turns = Slerp(rows, Rotation.from_matrix(known[..., :3]))(places).as_matrix()
    centres = np.stack([np.interp(places, rows, axis) for axis in camera_centres(known).T], 1)
    viewmats = np.tile(np.eye(4), (len(places), 1, 1))
    viewmats[:, :3] = np.concatenate([turns, -turns @ centres[..., None]], 2)
    return tuple(
        ViewCamera(
            frame=view.frame, camera=view.camera, K=lens.tolist(), viewmat=viewmat.tolist(), located=row in located
        )
        for row, (view, lens, viewmat) in enumerate(zip(capture.views, K, viewmats, strict=True))
    )


def camera_centres(viewmats: np.ndarray) -> np.ndarray:
    """(T, 3) from (T, 3 or 4, 4)."""
    return -np.einsum("tji,tj->ti", viewmats[:, :3, :3], viewmats[:, :3, 3])


def scene_points(model: pycolmap.Reconstruction, images: Collection[int]) -> tuple[Point, ...]:
    """The points that two or more of the `images` saw, or that come with no word on who saw them."""
    kept = [
        (*point.xyz.tolist(), *point.color.tolist())
        for _, point in sorted(model.points3D.items())
        if not point.track.length() or sum(seen.image_id in images for seen in point.track.elements) >= 2
    ]
    return tuple(kept[:: max(1, -(-len(kept) // MAX_POINTS))])


def _number(name: str) -> int | str:
    digits = re.findall(r"\d+", PurePosixPath(name).stem)
    return int(digits[-1]) if digits else name


def _matched(names: Sequence[str], images: list[pycolmap.Image]) -> dict[int, pycolmap.Image]:
    """The image of each row that has one: by name, or else by stem, or else by the number in it."""
    keys: tuple[Callable[[str], Hashable], ...] = str, lambda name: PurePosixPath(name).stem, _number
    for key in keys:
        groups = defaultdict(list)
        for image in images:
            groups[key(image.name)].append(image)
        if found := {row: groups[key(name)][0] for row, name in enumerate(names) if len(groups[key(name)]) == 1}:
            return found
    return {}


def _lens(camera: pycolmap.Camera, capture: Capture, folder: Path) -> np.ndarray:
    """(3, 3) intrinsics for the stored frames."""
    factors = np.array([capture.width / camera.width, capture.height / camera.height])
    if abs(factors[0] / factors[1] - 1) > _MAX_STRETCH:
        raise SplatarError(
            f"The COLMAP model in {folder} is of {camera.width}x{camera.height} images, "
            f"which have another shape than these {capture.width}x{capture.height} frames."
        )
    K = camera.calibration_matrix()
    corners = np.array([[0.0, 0], [camera.width, 0], [0, camera.height], [camera.width, camera.height]])
    shifts = (camera.cam_from_img(corners) @ K[:2, :2] + K[:2, 2] - corners) * factors
    if not np.abs(shifts).max() <= _MAX_DISTORTION:
        raise SplatarError(
            f"The {camera.model_name} camera in {folder} has lens distortion; "
            "supply the images and the model that `colmap image_undistorter` writes."
        )
    return K * np.append(factors, 1)[:, None]
