"""The paper's ablations side by side: a table of their scores, and a row of portraits for each."""

from pathlib import Path

import numpy as np

from splatar.avatar.model import Avatar
from splatar.caricature.summary import AVATAR_FILE, SCORES_FILE, CaricatureScores
from splatar.evaluate.caricature.pictures import portrait
from splatar.evaluate.study import captioned
from splatar.formats.atomic import atomic_folder
from splatar.formats.images import write_image
from splatar.formats.tables import write_csv
from splatar.settings.caricature import ABLATIONS

_TILE = 320  # pixels


def compare_caricatures(variants: Path, out: Path) -> None:
    rows: list[dict[str, object]] = []
    strips = []
    for name in ABLATIONS:
        folder = variants / f"caricature-{name}"
        rows.append({"variant": name, **CaricatureScores.load(folder / SCORES_FILE).trained})
        avatar = Avatar.load(folder / "caricature" / AVATAR_FILE)
        views = [(degrees, strength) for strength in (0, 1) for degrees in (-50, 0, 50)]
        strips.append(captioned(name, {f"{view[1]} at {view[0]}": portrait(avatar, *view, _TILE) for view in views}))
    with atomic_folder(out) as folder:
        write_csv(folder / "table.csv", rows)
        write_image(folder / "sheet.png", np.vstack(strips))
