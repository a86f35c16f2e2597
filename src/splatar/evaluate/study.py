"""The comparison of a study's variants: a table of their scores, and a sheet with a row of pictures for each."""

from pathlib import Path

import cv2
import numpy as np

from splatar.avatar.model import Avatar
from splatar.evaluate.scores import METRICS_FILE, Metrics
from splatar.evaluate.sheet import Tiles, pose_sheet
from splatar.formats.atomic import atomic_folder, write_text
from splatar.formats.images import read_image, write_image
from splatar.formats.tables import write_csv
from splatar.settings.studies import read_study

_TILE, _CAPTION = 320, 24  # pixels
_SHOWN = ("strict", "fitted", "face_unfitted", "face_fitted")  # in Markdown; the CSV has every protocol


def compare_variants(study: Path, variants: Path, out: Path) -> None:
    folders = {variant.name: variants / variant.key for variant in read_study(study)}
    metrics = {name: Metrics.load(folder / "eval" / METRICS_FILE) for name, folder in folders.items()}
    rows: list[dict[str, object]] = [
        {"variant": name, "protocol": protocol, "frames": len(scores.frames), **scores.mean}
        for name, found in metrics.items()
        for protocol, scores in found.protocols.items()
    ]
    with atomic_folder(out) as partial:
        write_csv(partial / "table.csv", rows)
        write_text(partial / "table.md", "\n".join(_table(metrics, protocol) for protocol in _SHOWN).strip() + "\n")
        strips = [captioned(name, _tiles(folder)) for name, folder in folders.items()]
        write_image(partial / "sheet.png", np.vstack(strips))


def _table(metrics: dict[str, Metrics], protocol: str) -> str:
    rows = {name: found.protocols[protocol] for name, found in metrics.items() if protocol in found.protocols}
    if not rows:
        return ""
    first = next(iter(rows.values()))
    lines = [["variant", "frames", *first.mean], ["---"] * (2 + len(first.mean))]
    for name, scores in rows.items():
        lines.append([name, str(len(scores.frames)), *(f"{scores.mean.get(one, np.nan):.3f}" for one in first.mean)])
    return f"## {protocol}\n\n{first.description}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _tiles(folder: Path) -> Tiles:
    """The first held-out frame, then poses and expressions that the video need not have shown."""
    sheet = pose_sheet(Avatar.load(folder / "avatar.safetensors"), _TILE)
    renders = sorted((folder / "eval" / "strict").glob("*.png"))
    held_out = _fitted_in(read_image(renders[0])) if renders else np.full((_TILE, _TILE, 3), 255, np.uint8)
    return {"held out": held_out} | sheet["poses"] | sheet["face"] | dict([*sheet["hands"].items()][::3])


def _fitted_in(rgba: np.ndarray) -> np.ndarray:
    """The person over white, as large as a tile allows."""
    left, top, width, height = cv2.boundingRect(cv2.extractChannel(rgba, 3))
    scale = _TILE / max(width, height, 1)
    shift = _TILE / 2 - scale * np.array([[left + width / 2], [top + height / 2]])
    picture = cv2.GaussianBlur(255 - (255.0 - rgba[..., :3]) * rgba[..., 3:] / 255, (0, 0), 0.4 / scale)
    return (
        cv2.warpAffine(picture, np.hstack([scale * np.eye(2), shift]), (_TILE, _TILE), borderValue=(255,) * 3)
        .round()
        .astype(np.uint8)
    )


def captioned(name: str, tiles: Tiles) -> np.ndarray:
    strip = np.pad(np.hstack([*tiles.values()]), ((_CAPTION, 0), (0, 0), (0, 0)), constant_values=255)
    for column, caption in enumerate(tiles):
        place = column * _TILE + 4, _CAPTION - 7
        cv2.putText(strip, f"{name}: {caption}", place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
    return strip
