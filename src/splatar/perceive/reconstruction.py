"""Structure from motion on the key frames, with COLMAP, and the checks that tell a sound model from nonsense."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pycolmap

from splatar.formats.cameras import FOCAL_PER_SIDE
from splatar.formats.colmap import camera_centres
from splatar.formats.images import write_image
from splatar.perceive.mapping import MAX_MISS, map_sway, map_travel

_FEATURES = 3000
_PEAK_THRESHOLD = 0.002  # a third of COLMAP's: rooms have plain walls and floors
_DOUBLED_BELOW = 1000  # pixels a side; doubling larger frames takes four times as long, for features to spare
_REACH = 6  # a frame is matched with those 1, 2, 4 and up to 32 key frames on
_PLANE_SHARE = 0.9

# What a model must have to be believed.
_MIN_REGISTERED = 0.8  # of the key frames
_MIN_POINTS = 150
_FOCAL_RANGE = (0.3, 4.0)  # in longer sides: from an ultra-wide lens to a long portrait lens
_MAX_ERROR = 1.5  # pixels, the mean
_MIN_PARALLAX = 8.0  # pixels by which the camera's travel shifts near points against far ones

_PAN = "The camera only pans, or the background is flat or far away, so the video does not show its depth."


class NoReconstruction(Exception):
    """The message is a sentence for the report."""


def image_name(row: int) -> str:
    return f"{row:06d}.png"


def reconstruct(pictures: Iterable[tuple[int, np.ndarray, np.ndarray]], threads: int) -> pycolmap.Reconstruction:
    """One camera and its path, from each key frame's row, RGB image, and (H, W) bool of where it shows background."""
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL.value
    pycolmap.set_random_seed(0)
    with TemporaryDirectory(prefix="splatar-") as name:
        folder = Path(name)
        database, images, masks = folder / "features.db", folder / "images", folder / "masks"
        images.mkdir()
        masks.mkdir()
        for row, image, clear in pictures:
            write_image(images / image_name(row), image)
            write_image(masks / f"{image_name(row)}.png", clear * np.uint8(255))
        count = len(list(images.iterdir()))
        _match(database, images, masks, max(clear.shape), threads)
        if _only_pans(database):
            raise NoReconstruction(_PAN)
        for mapper in map_travel, map_sway:
            try:
                return checked(mapper(database, images, count), count)
            except NoReconstruction as failure:
                reason = str(failure)
            except (RuntimeError, ValueError):  # how COLMAP's own checks fail, on degenerate geometry
                reason = "COLMAP broke off its reconstruction of the background."
    raise NoReconstruction(reason)


def _match(database: Path, images: Path, masks: Path, side: int, threads: int) -> None:
    reader = pycolmap.ImageReaderOptions(
        camera_model="SIMPLE_PINHOLE", mask_path=masks, default_focal_length_factor=FOCAL_PER_SIDE
    )
    extraction = pycolmap.FeatureExtractionOptions(num_threads=threads)
    extraction.sift.max_num_features, extraction.sift.peak_threshold = _FEATURES, _PEAK_THRESHOLD
    extraction.sift.first_octave = -1 if side < _DOUBLED_BELOW else 0
    extraction.sift.upright = True  # a video's camera hardly rolls between neighbouring frames
    # Importing first numbers the images in order; threads would number them as they finish.
    pycolmap.Database.open(database).close()
    pycolmap.import_images(database, images, pycolmap.CameraMode.SINGLE, options=reader)
    pycolmap.extract_features(
        database, images, [], pycolmap.CameraMode.SINGLE, reader, extraction, device=pycolmap.Device.cpu
    )
    verification = pycolmap.TwoViewGeometryOptions()
    verification.ransac.max_error, verification.ransac.random_seed = MAX_MISS, 0
    pycolmap.match_sequential(
        database,
        pycolmap.FeatureMatchingOptions(num_threads=threads),
        pycolmap.SequentialPairingOptions(overlap=_REACH, num_threads=threads),
        verification,
        device=pycolmap.Device.cpu,
    )


def _only_pans(database: Path) -> bool:
    """Whether a homography explains nearly every pair of frames. COLMAP would make up a depth for those."""
    with pycolmap.Database.open(database) as file:
        corners = {image.image_id: file.read_keypoints(image.image_id)[:, :2] for image in file.read_all_images()}
        pairs = list(zip(*file.read_two_view_geometries(), strict=True))
    flat = []
    for pair, geometry in pairs:
        if len(geometry.inlier_matches) >= 50:
            ends = zip(pycolmap.pair_id_to_image_pair(pair), geometry.inlier_matches.T, strict=True)
            before, after = (corners[image][matched] for image, matched in ends)
            flat.append(cv2.findHomography(before, after, cv2.RANSAC, MAX_MISS)[1].mean() > _PLANE_SHARE)
    return bool(flat) and np.mean(flat) > _PLANE_SHARE


def checked(model: pycolmap.Reconstruction | None, key_frames: int) -> pycolmap.Reconstruction:
    """The model, if it is believable."""
    if model is None:
        raise NoReconstruction("COLMAP found too little sharp, still background to recover the camera's path from.")
    if model.num_reg_images() < _MIN_REGISTERED * key_frames:
        raise NoReconstruction(f"COLMAP could place only {model.num_reg_images()} of {key_frames} key frames.")
    if model.num_points3D() < _MIN_POINTS:
        raise NoReconstruction(f"COLMAP found only {model.num_points3D()} points on the background.")
    (camera,) = model.cameras.values()
    if not _FOCAL_RANGE[0] <= (focal := camera.focal_length / max(camera.width, camera.height)) <= _FOCAL_RANGE[1]:
        raise NoReconstruction(f"COLMAP's focal length, {focal:.2g} times the frame's longer side, is not believable.")
    model.update_point_3d_errors()
    if (error := model.compute_mean_reprojection_error()) > _MAX_ERROR:
        raise NoReconstruction(f"COLMAP's points miss their pixels by {error:.1f} pixels on average.")
    centres = camera_centres(np.stack([model.images[key].cam_from_world().matrix() for key in model.reg_image_ids()]))
    distances = np.linalg.norm([point.xyz for point in model.points3D.values()] - centres.mean(0), axis=1)
    near, far = np.percentile(distances, [5, 95])
    if camera.focal_length * np.linalg.norm(np.ptp(centres, axis=0)) * (1 / near - 1 / far) < _MIN_PARALLAX:
        raise NoReconstruction(_PAN)
    return model
