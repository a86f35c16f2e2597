"""A recording written out in each dataset's layout, as the dataset's own tools write it."""

import json
import pickle
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

XHUMANS_PARTS = {"global_orient": (0, 1), "body_pose": (1, 22), "jaw_pose": (22, 23), "leye_pose": (23, 24)}
XHUMANS_PARTS |= {"reye_pose": (24, 25), "left_hand_pose": (25, 40), "right_hand_pose": (40, 55)}
EXAVATAR_NAMES = {"global_orient": "root_pose", "left_hand_pose": "lhand_pose", "right_hand_pose": "rhand_pose"}


@dataclass
class Recording:
    images: np.ndarray  # (T, H, W, 3) uint8
    depths: np.ndarray  # (T, H, W) metres, 0 off the person
    K: np.ndarray  # (3, 3)
    viewmats: np.ndarray  # (T, 4, 4)
    keypoints: np.ndarray  # (T, 133, 3), pixel centres at +0.5
    rotations: np.ndarray  # (T, 55, 3)
    transl: np.ndarray  # (T, 3)
    points: np.ndarray  # (P, 3) on the background

    @property
    def masks(self):
        return np.where(self.depths > 0, 255, 0).astype(np.uint8)

    @property
    def frames(self):
        return range(len(self.images))


def noise(count, width=48, height=64):
    """Every value differs from every other, so that a mix-up of frames or parts shows."""
    random = np.random.default_rng(count)
    viewmats = np.tile(np.eye(4), (count, 1, 1))
    viewmats[:, :3, :3], viewmats[:, :3, 3] = Rotation.random(count, random).as_matrix(), random.random((count, 3))
    depths = random.uniform(5, 10, (count, height, width)).astype(np.float32)
    return Recording(
        images=random.integers(0, 256, (count, height, width, 3), np.uint8),
        depths=np.where(depths < 7, depths, 0),
        K=np.array([[70.0, 0, width / 2 + 1], [0, 72, height / 2 - 2], [0, 0, 1]]),
        viewmats=viewmats,
        keypoints=random.random((count, 133, 3)) * (width, height, 1),
        rotations=random.normal(0, 0.3, (count, 55, 3)),
        transl=random.random((count, 3)),
        points=random.random((20, 3)),
    )


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif path.suffix == ".json":
        path.write_text(json.dumps(content, default=np.ndarray.tolist))
    else:
        Image.fromarray(content).save(path, compress_level=1)


def write_sparse(folder, recording, name):
    """COLMAP numbers its images in an order of its own."""
    height, width = recording.images.shape[1:3]
    (fx, _, cx), (_, fy, cy), _ = recording.K
    put(folder / "cameras.txt", f"# Camera list\n1 PINHOLE {width} {height} {fx} {fy} {cx} {cy}\n")
    lines = ["# Image list"]
    for number, frame in enumerate(reversed(recording.frames), 1):
        viewmat = recording.viewmats[frame]
        pose = [*Rotation.from_matrix(viewmat[:3, :3]).as_quat(scalar_first=True), *viewmat[:3, 3]]
        lines += [f"{number} {' '.join(map(str, pose))} 1 {name.format(frame)}", "1.0 2.0 -1"]
    put(folder / "images.txt", "\n".join(lines) + "\n")
    rows = (f"{n} {x} {y} {z} 120 110 100 0.5\n" for n, (x, y, z) in enumerate(recording.points, 1))
    put(folder / "points3D.txt", "".join(rows))


def write_neuman(folder, recording):
    for frame, mask in enumerate(recording.masks):
        put(folder / "images" / f"{frame:05d}.png", recording.images[frame])
        put(folder / "segmentations" / f"{frame:05d}.png", 255 - mask)
    write_sparse(folder / "sparse", recording, "{:05d}.png")
    return folder


def write_xhumans(folder, recording, takes):
    """`takes` holds the recording's frames by take, such as {"train/Take2": range(5)}."""
    put(folder / "gender.txt", "female\n")
    np.save(folder / "mean_shape_smplx.npy", np.arange(10) / 100)
    for take, frames in takes.items():
        render = folder / take / "render"
        (folder / take / "SMPLX").mkdir(parents=True)
        for number, frame in enumerate(frames, 11):
            put(render / "image" / f"color_{number:06d}.png", recording.images[frame])
            depth = recording.depths[frame]
            put(render / "depth" / f"depth_{number:06d}.tiff", np.where(depth > 0, depth, 100).astype(np.float32))
            values = {key: recording.rotations[frame, a:b].ravel() for key, (a, b) in XHUMANS_PARTS.items()}
            values |= {"transl": recording.transl[frame], "expression": np.zeros(10), "betas": np.ones(10)}
            (folder / take / "SMPLX" / f"mesh-f{number:05d}_smplx.pkl").write_bytes(pickle.dumps(values, 2))
        np.savez(render / "cameras.npz", intrinsic=recording.K, extrinsic=recording.viewmats[list(frames)])
    return folder


def add_estimates(folder, recording, *, fitted=True):
    """What ExAvatar's preprocessing adds. DECA finds no face in frame 1."""
    for frame, mask in enumerate(recording.masks):
        put(folder / "masks" / f"{frame}.png", np.dstack([mask] * 3))
        put(folder / "keypoints_whole_body" / f"{frame}.json", recording.keypoints[frame] - (0.5, 0.5, 0))
        pose = {
            EXAVATAR_NAMES.get(key, key): recording.rotations[frame, a:b].squeeze()
            for key, (a, b) in XHUMANS_PARTS.items()
        }
        if fitted:
            put(folder / "smplx_init" / f"{frame}.json", pose | {"shape": [0.5] * 10, "expr": [0] * 10})
            face = {
                key: pose.get(key, [0] * 3) for key in ("root_pose", "neck_pose", "jaw_pose", "leye_pose", "reye_pose")
            }
            face |= {"expr": [frame / 100] * 50, "is_valid": True}
            face = face if frame != 1 else dict.fromkeys(face) | {"is_valid": False}
            put(folder / "flame_init" / "flame_params" / f"{frame}.json", face)
            for name, shift in {"smplx_params": 1, "smplx_params_smoothed": 0}.items():
                values = pose | {"expr": [0] * 50, "trans": recording.transl[frame] + shift}
                put(folder / "smplx_optimized" / name / f"{frame}.json", values)
    if fitted:
        put(folder / "flame_init" / "shape_param.json", [0.25] * 100)
        for name, shape in {"shape_param": 100, "face_offset": (10475, 3), "joint_offset": (55, 3)}.items():
            put(folder / "smplx_optimized" / f"{name}.json", np.full(shape, 1e-3))
    return folder


def write_exavatar(folder, recording, test, *, fitted=True):
    for frame, viewmat in enumerate(recording.viewmats):
        put(folder / "frames" / f"{frame}.png", recording.images[frame])
        lens = {"focal": recording.K.diagonal()[:2], "princpt": recording.K[:2, 2]}
        put(folder / "cam_params" / f"{frame}.json", {"R": viewmat[:3, :3], "t": viewmat[:3, 3], **lens})
    train = [frame for frame in recording.frames if frame not in test]
    for name, frames in {"all": recording.frames, "train": train, "test": test}.items():
        put(folder / f"frame_list_{name}.txt", "".join(f"{frame}\n" for frame in frames))
    put(folder / "video.mp4", "not read")
    return add_estimates(folder, recording, fitted=fitted)


def write_images(folder, recording):
    for frame, image in enumerate(recording.images):
        put(folder / f"shot {frame}.PNG", image)
    return folder
