"""Finding the user's SMPL-X and FLAME downloads. It imports nothing heavy, so that a run can ask before it starts."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from splatar.errors import SplatarError
from splatar.settings.body import BodySettings, models_folder

SMPLX_SITE, FLAME_SITE = "https://smpl-x.is.tue.mpg.de", "https://flame.is.tue.mpg.de"
CORRESPONDENCES = f"'MANO and FLAME vertex indices' at {SMPLX_SITE}"
_DEPTH = 5  # folders, counting the top one


@dataclass(frozen=True)
class Missing:
    name: str
    folder: Path  # where it was looked for
    source: str  # where to get it

    def __str__(self) -> str:
        return f"{self.name} in {self.folder}: get {self.source}"


@dataclass(frozen=True)
class ModelFiles:
    smplx: Path
    flame: Path
    head_vertices: Path
    hand_vertices: Path
    flame_2019: Path | None  # optional: it says which vertices expressions move


def refuse_without(missing: list[Missing]) -> None:
    if missing:
        raise SplatarError(
            "These settings need files that splatar cannot download:" + "".join(f"\n  {m}" for m in missing)
        )


def missing_model_files(body: BodySettings) -> list[Missing]:
    if body.model != "smplx":
        return []
    found = _find(body)
    return [
        Missing(names[0], _folder(body), source) for key, (names, source) in _wanted(body).items() if not found[key]
    ]


def model_files(body: BodySettings) -> ModelFiles:
    refuse_without(missing_model_files(body))
    return ModelFiles(**_find(body))  # type: ignore[arg-type]


def _folder(body: BodySettings) -> Path:
    return (body.folder or models_folder()).expanduser().absolute()


def _wanted(body: BodySettings) -> dict[str, tuple[tuple[str, ...], str]]:
    return {
        "smplx": ((f"SMPLX_{body.gender.upper()}.npz",), f"'SMPL-X v1.1' at {SMPLX_SITE}"),
        "flame": (("generic_model.pkl", "FLAME_NEUTRAL.pkl"), f"'FLAME 2020' at {FLAME_SITE}"),
        "head_vertices": (("SMPL-X__FLAME_vertex_ids.npy",), CORRESPONDENCES),
        "hand_vertices": (("MANO_SMPLX_vertex_ids.pkl",), CORRESPONDENCES),
    }


def _find(body: BodySettings) -> dict[str, Path | None]:
    """The topmost file of each name. FLAME 2019 and 2020 use one name, so only their folders tell them apart."""
    folder = _folder(body)

    def first(names: tuple[str, ...], old: bool = False) -> Path | None:
        named = (path for path in _model_like(folder) if path.name.lower() in map(str.lower, names))
        return next((path for path in named if ("2019" in str(path.relative_to(folder))) == old), None)

    return {key: first(names) for key, (names, _) in _wanted(body).items()} | {
        "flame_2019": first(("generic_model.pkl",), old=True)
    }


@cache  # A batch asks for each subject.
def _model_like(folder: Path) -> list[Path]:
    levels = (sorted(folder.glob("[!.]*/" * depth + "*.[nNpP][pPkK][zZyYlL]")) for depth in range(_DEPTH))
    return [path for level in levels for path in level if path.is_file()]
