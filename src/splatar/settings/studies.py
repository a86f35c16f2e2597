"""A study is a list of changes to the settings, whose avatars are trained and compared side by side."""

import re
from dataclasses import dataclass
from pathlib import Path

from splatar.errors import SplatarError
from splatar.settings.home import workflow_home
from splatar.settings.layers import Layer, merge, read_layer


@dataclass(frozen=True)
class Variant:
    name: str
    key: str  # its folder's name, which no other study's variant has
    changes: Layer


def study_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted((workflow_home() / "config" / "studies").glob("*.yaml"))}


def read_study(path: Path) -> list[Variant]:
    """The file's `variants` maps names to changes, each of which lies on top of those under `shared`."""
    content = read_layer(path)
    shared, variants = content.pop("shared", None) or {}, content.pop("variants", None)
    layers = [shared, *variants.values()] if variants and isinstance(variants, dict) else []
    if content or not layers or not all(isinstance(layer, dict | None) for layer in layers):
        raise SplatarError(f"{path} must have `variants`, each a name with its settings, and may have `shared` ones.")
    for name in path.stem, *variants:
        if not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise SplatarError(f"{path}: the name {name!r} may hold only letters, digits, - and _.")
    return [Variant(name, f"{path.stem}-{name}", merge([shared, own or {}])) for name, own in variants.items()]
