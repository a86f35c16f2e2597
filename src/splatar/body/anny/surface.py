"""The baked surface: Anny's skin and tongue, with finer eyeballs and teeth of our own.

Every baked vertex is a fixed linear mix of base vertices, so all targets carry over to it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from splatar.body.anny.assets import BASE_VERTEX_COUNT, BaseMesh

# Angles from the line of sight, in degrees. Two rings lie close on either side of the iris's rim.
_EYE_RINGS = (0.0, 8.0, 15.0, 22.0, 26.0, 37.0, 50.0, 66.0, 86.0, 112.0, 146.0, 180.0)
_EYE_SEGMENTS = 16
_EYE_RADIUS = 0.0143
IRIS_ANGLE = np.radians(24.0)
PUPIL_ANGLE = np.radians(10.0)

# Along the upper teeth helper's biting edge, from the middle to the left: one vertex a tooth gap.
_TOOTH_GAPS = 15060 + np.array([9, 26, 11, 10, 25, 18, 17, 16])
# A tooth's cross-section: metres (outwards, towards the root), and how far a gap cuts into it.
_TOOTH_PROFILE = np.array([
    (0.0008, 0.0140, 0.0), (0.0008, 0.0100, 0.0), (0.0008, 0.0080, 1.0), (0.0004, 0.0035, 1.0),
    (-0.0006, 0.0, 1.0), (-0.0040, 0.0005, 0.5), (-0.0070, 0.0110, 0.0),
])  # fmt: skip
_GUM_ROWS = (0, 1, 6)


@dataclass(frozen=True)
class Part:
    """A connected piece of the surface."""

    mix: sparse.csr_array  # (V, N): its vertices from the base mesh's
    quads: np.ndarray  # (Q, 4); a triangle repeats a corner
    uvs: np.ndarray  # (Q, 4, 2), v up
    marks: dict[str, np.ndarray]  # (V,) masks of regions within it


@dataclass(frozen=True)
class Surface:
    mix: sparse.csr_array  # (V, N)
    faces: np.ndarray  # (F, 3)
    uvs: np.ndarray  # (F, 3, 2), v up
    parts: dict[str, np.ndarray]  # (V,) masks
    mirror: np.ndarray  # (V,)


def build_surface(mesh: BaseMesh) -> Surface:
    parts = {
        "skin": _copy_group(mesh, "body"),
        "tongue": _copy_group(mesh, "helper-tongue"),
        "left_eye": _eyeball(mesh, "helper-l-eye", uv_centre=(0.81, 0.955)),
        "right_eye": _eyeball(mesh, "helper-r-eye", uv_centre=(0.73, 0.955)),
        "upper_teeth": _teeth(mesh, upper=True),
        "lower_teeth": _teeth(mesh, upper=False),
    }
    mix = sparse.vstack([part.mix for part in parts.values()], format="csr")
    masks: dict[str, np.ndarray] = {}
    quads, start = [], 0
    for name, part in parts.items():
        span = slice(start, start + part.mix.shape[0])
        for mark, mask in {name: True, **part.marks}.items():
            masks.setdefault(mark, np.zeros(mix.shape[0], bool))[span] = mask
        quads.append(part.quads + start)
        start = span.stop
    vertices = mix @ mesh.vertices
    mirror = KDTree(vertices).query(vertices * [-1, 1, 1])[1]
    all_uvs = np.concatenate([part.uvs for part in parts.values()])
    faces, uvs = _triangulate(vertices, np.concatenate(quads), all_uvs)
    return Surface(mix, faces, uvs, masks, np.asarray(mirror))


def _triangulate(vertices: np.ndarray, quads: np.ndarray, uvs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split each quad along its shorter diagonal."""
    corners = vertices[quads]
    diagonals = np.linalg.norm(corners[:, :2] - corners[:, 2:], axis=-1)
    splits = np.array([[[0, 1, 2], [0, 2, 3]], [[0, 1, 3], [1, 2, 3]]])[diagonals.argmin(1)]
    rows = np.arange(len(quads))[:, None, None]
    faces, uvs = quads[rows, splits].reshape(-1, 3), uvs[rows, splits].reshape(-1, 3, 2)
    proper = (faces != np.roll(faces, 1, axis=1)).all(1)
    return faces[proper], uvs[proper]


def _copy_group(mesh: BaseMesh, group: str) -> Part:
    kept = mesh.group(group)
    mix = sparse.eye_array(BASE_VERTEX_COUNT, format="csr")[kept]
    return Part(mix, np.searchsorted(kept, mesh.quads[group]), mesh.quad_uvs[group], {})


def _follow(mesh: BaseMesh, group: str, points: np.ndarray) -> sparse.csr_array:
    """The mix by which `points` (V, 3) follow the best affine fit to a helper shell's motion."""
    shell = mesh.group(group)
    centre = mesh.vertices[shell].mean(0)
    weights = (points - centre) @ np.linalg.pinv(mesh.vertices[shell] - centre) + 1 / len(shell)
    return sparse.csr_array(weights) @ sparse.eye_array(BASE_VERTEX_COUNT, format="csr")[shell]


def _grid_quads(grid: np.ndarray) -> np.ndarray:
    """The cells (Q, 4, ...) of a grid (rows, columns, ...)."""
    cells = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2)
    return cells.reshape(-1, 4, *grid.shape[2:])


def _eyeball(mesh: BaseMesh, group: str, uv_centre: tuple[float, float]) -> Part:
    """A sphere whose rings are centred on the pupil."""
    around = np.arange(_EYE_SEGMENTS + 1) % _EYE_SEGMENTS
    grid = np.arange(len(_EYE_RINGS))[:, None] * _EYE_SEGMENTS + around
    grid[[0, -1]] = grid[[0, -1], :1]  # Each pole is one vertex.
    kept, grid = np.unique(grid, return_inverse=True)
    polar = np.radians(_EYE_RINGS)[kept // _EYE_SEGMENTS, None]
    azimuth = 2 * np.pi * kept / _EYE_SEGMENTS
    radial = np.stack([np.cos(azimuth), np.sin(azimuth)], 1)
    shell = mesh.vertices[mesh.group(group)]
    centre = (shell.min(0) + shell.max(0)) / 2
    points = centre + _EYE_RADIUS * np.hstack([np.sin(polar) * radial, np.cos(polar)])
    uvs = uv_centre + 0.035 * np.sin(polar / 2) * radial
    quads = _grid_quads(grid)
    marks = {"iris": polar[:, 0] < IRIS_ANGLE, "pupil": polar[:, 0] < PUPIL_ANGLE}
    return Part(_follow(mesh, group, points), quads, uvs[quads], marks)


def _teeth(mesh: BaseMesh, upper: bool) -> Part:
    """Fourteen teeth and their gum, as one tube with a groove at each gap."""
    left = mesh.vertices[_TOOTH_GAPS]
    gaps = np.concatenate([left[:0:-1] * [-1, 1, 1], left])
    along = np.append(np.arange(len(gaps) - 1)[:, None] + [0.0, 0.2, 0.8], len(gaps) - 1)
    edge = CubicSpline(np.arange(len(gaps)), gaps)
    outwards = np.cross(edge(along, 1), [0, 1, 0])
    outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)

    groove = (along % 1 == 0)[:, None] * _TOOTH_PROFILE[:, 2]
    out = _TOOTH_PROFILE[:, 0] - 0.0009 * groove - (0.0005 if upper else 0.0035)
    rise = _TOOTH_PROFILE[:, 1] + 0.0008 * groove
    rise = rise - 0.001 if upper else -0.9 * rise  # The lower row bites just behind the upper.
    points = edge(along)[:, None] + out[..., None] * outwards[:, None] + rise[..., None] * [0, 1, 0]

    grid = np.arange(out.size).reshape(out.shape)
    grid = np.hstack([grid, grid[:, :1]])
    u = np.linspace(0.26, 0.46, grid.shape[0])
    v = np.linspace(0.0, 0.012, grid.shape[1]) + (0.986 if upper else 0.972)
    quads, uvs = _grid_quads(grid), _grid_quads(np.stack(np.meshgrid(u, v, indexing="ij"), -1))
    if upper:
        quads, uvs = quads[:, ::-1], uvs[:, ::-1]
    gums = np.tile(np.isin(np.arange(len(_TOOTH_PROFILE)), _GUM_ROWS), len(along))
    group = "helper-upper-teeth" if upper else "helper-lower-teeth"
    return Part(_follow(mesh, group, points.reshape(-1, 3)), quads, uvs, {"gums": gums})
