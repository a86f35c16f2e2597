"""Where the Snakefile and the folders beside it are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def workflow_home() -> Path:
    """The copy inside an installed wheel, or else the checkout."""
    packaged = PACKAGE / "_workflow"
    return packaged if packaged.is_dir() else PACKAGE.parents[1]
