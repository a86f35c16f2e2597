"""The settings that name files or folders: those of type `Path`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from splatar.settings.layers import Layer, as_layer, merge
from splatar.settings.root import Settings


def _paths(key: str, value: Any) -> Iterator[tuple[str, Path]]:
    if isinstance(value, Path):
        yield key, value
    elif isinstance(value, BaseModel | dict):
        for name, inner in dict(value).items():
            yield from _paths(f"{key}.{name}", inner)


def paths_in(settings: Settings, sections: Iterable[str] = Settings.model_fields) -> dict[str, Path]:
    return dict(pair for section in sections for pair in _paths(section, getattr(settings, section)))


def anchored(layer: Layer, settings: Settings, folder: Path) -> Layer:
    """`layer`, with the relative paths of the `settings` that it gives starting at `folder`: jobs run elsewhere."""
    relative = {key: path for key, path in paths_in(settings).items() if not path.is_absolute()}
    return merge([layer, as_layer({key: folder / path.expanduser() for key, path in relative.items()})])
