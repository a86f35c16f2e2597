"""Reading and merging layers of settings: presets, files and `KEY=YAML` overrides.

Scalars stay text until the typed model reads them. YAML's own guesses would take the frame 000042 for octal
and `steps: on` for the number 1.
"""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from splatar.errors import SplatarError

Layer = dict[str, Any]

_NULLS = {"", "~", "null", "none"}
_MAX_BYTES = 1 << 20
_MAX_VALUES = 100_000  # Aliases of aliases can make billions of a few lines.
_MAX_DEPTH = 20


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r:.80} appears twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _check_size(content: Any, origin: str) -> None:
    level = [content]
    for _ in range(_MAX_DEPTH):
        groups = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if len(level := list(islice(chain.from_iterable(groups), _MAX_VALUES + 1))) > _MAX_VALUES:
            break
    if level:
        raise SplatarError(f"{origin} has more than {_MAX_VALUES:,} values, or more than {_MAX_DEPTH} levels.")


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        _check_size(content := yaml.load(text, _TextLoader), origin)
        return content
    except RecursionError as error:
        raise SplatarError(f"{origin} has more than {_MAX_DEPTH} levels.") from error
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark and isinstance(text, bytes) else ""
        raise SplatarError(f"{origin} is not valid YAML{line}: {error.problem!s:.200}.") from error
    except yaml.YAMLError as error:
        raise SplatarError(f"{origin} is not text in UTF-8 or UTF-16.") from error


def _normalise(value: Any) -> Any:
    if isinstance(value, Mapping):
        return as_layer(value)
    if isinstance(value, list | tuple):
        return [_normalise(item) for item in value]
    if "\0" in str(value):
        raise SplatarError("A setting cannot hold a null character.")
    return None if str(value).lower() in _NULLS else str(value)


def as_layer(mapping: Mapping[Any, Any]) -> Layer:
    """Nest dotted keys, and turn scalars into text or None."""
    parts = []
    for key, value in mapping.items():
        if str(key).count(".") > _MAX_DEPTH:
            raise SplatarError(f"There is no setting {key!r:.80}.")
        head, dot, rest = str(key).strip().partition(".")
        parts.append({head: _normalise({rest: value} if dot else value)})
    return merge(parts)


def merge(layers: Iterable[Layer]) -> Layer:
    """Later layers win, key by key. A section with nothing under it changes nothing."""
    merged: Layer = {}
    for layer in layers:
        for key, value in layer.items():
            below = merged.get(key)
            if isinstance(below, dict) and isinstance(value, dict | None):
                value = merge([below, value or {}])
            merged[key] = value
    return merged


def read_layer(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise SplatarError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > _MAX_BYTES:
        raise SplatarError(f"{path} is larger than {_MAX_BYTES >> 20} MB, the limit for a file of settings.")
    if (content := _parse(data, str(path))) and not isinstance(content, dict):
        raise SplatarError(f"{path} must hold sections of settings, such as 'train: {{steps: 3000}}'.")
    return as_layer(content or {})


def parse_override(text: str) -> Layer:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise SplatarError(f"--set takes KEY=VALUE, such as train.steps=3000, not {text!r}.")
    return as_layer({key: _parse(value, f"The value of {key}")})
