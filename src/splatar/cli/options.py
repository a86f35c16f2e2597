"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

Preset = Annotated[str | None, Option(metavar="NAME", help="preview for a first look, standard, best, or paper.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A YAML file of settings, laid over the preset.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=YAML", help="One setting, laid over the file, such as train.steps=3000. Repeatable."),
]
Out = Annotated[Path, Option(metavar="DIR", help="Each subject gets a folder in here.")]
Cores = Annotated[int | None, Option(min=1, metavar="N", help="CPU cores to use.  [default: all]")]
