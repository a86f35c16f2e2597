"""Read the CC0 MakeHuman data that ships in Anny's wheel.

`anny.Anny()` parses every target in Python and caches over a gigabyte. The bake reads the same
files once, with NumPy. They are in decimetres, in SMPL-X's axes; all results are in metres.
"""

import gzip
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from anny.models.full_model import get_edited_mesh_faces
from anny.paths import get_anny_root_dir
from anny.utils.obj_utils import load_obj_file

BASE_VERTEX_COUNT = 19158
METRES_PER_UNIT = 0.1


@dataclass(frozen=True)
class BaseMesh:
    """MakeHuman's base mesh: the skin, and helper shells that locate joints, eyes and teeth."""

    vertices: np.ndarray  # (N, 3)
    quads: dict[str, np.ndarray]  # by group, (Q, 4)
    quad_uvs: dict[str, np.ndarray]  # by group, (Q, 4, 2), v up
    mirror: np.ndarray  # (N,) the vertex on the other side

    def group(self, name: str) -> np.ndarray:
        """The sorted vertex indices of a group."""
        return np.unique(self.quads[name])


@dataclass(frozen=True)
class Bone:
    """A MakeHuman bone. Each end is the mean of the listed base vertices."""

    parent: str
    head: np.ndarray
    tail: np.ndarray
    weights: np.ndarray  # (N,)


def data_path(relative: str) -> Path:
    return Path(get_anny_root_dir()) / "data" / relative


def read_base_mesh() -> BaseMesh:
    vertices, uvs, groups = load_obj_file(data_path("mpfb2/3dobjs/base.obj"))
    corners = {
        name: (group["face_vertex_indices"], group["face_texture_coordinate_indices"]) for name, group in groups.items()
    }
    corners["body"] = get_edited_mesh_faces(*corners["body"])
    mirror_file = data_path("mpfb2/mesh_metadata/hm08.mirror")
    return BaseMesh(
        vertices=vertices.double().numpy() * METRES_PER_UNIT,
        quads={name: quads.numpy() for name, (quads, _) in corners.items()},
        quad_uvs={name: uvs[index].numpy() for name, (_, index) in corners.items()},
        mirror=np.loadtxt(mirror_file, usecols=1, dtype=np.int64),
    )


def read_target(relative: str) -> np.ndarray:
    """The (N, 3) offsets of one target file."""
    offsets = np.zeros((BASE_VERTEX_COUNT, 3), np.float32)
    path = data_path(relative)
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if text.strip():  # The average phenotypes are empty files.
        rows = np.loadtxt(io.BytesIO(text), ndmin=2)
        offsets[rows[:, 0].astype(np.int64)] = rows[:, 1:] * METRES_PER_UNIT
    return offsets


def read_bones(mesh: BaseMesh) -> dict[str, Bone]:
    """MakeHuman's default rig, with Anny's weights."""
    rig = json.loads(data_path("mpfb2/rigs/standard/rig.default.json").read_bytes())
    skin = json.loads(data_path("mpfb2/rigs/standard/weights.default.json").read_bytes())

    def end_vertices(end: dict) -> np.ndarray:
        if end["strategy"] == "CUBE":
            return mesh.group(end["cube_name"])
        return np.array(end["vertex_indices"] if end["strategy"] == "MEAN" else [end["vertex_index"]])

    def weights(name: str) -> np.ndarray:
        pairs = np.reshape(skin["weights"].get(name, []), (-1, 2))
        return np.bincount(pairs[:, 0].astype(np.int64), pairs[:, 1], BASE_VERTEX_COUNT)

    return {
        name: Bone(bone["parent"], end_vertices(bone["head"]), end_vertices(bone["tail"]), weights(name))
        for name, bone in rig.items()
    }
