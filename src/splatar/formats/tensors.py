"""Dataclasses of tensors as versioned safetensors files, so that loading never runs code."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_file

Record = TypeVar("Record")
_TYPES = (torch.float32, torch.int32, torch.int64, torch.uint8, torch.bool)


def to_device(record: Record, device: torch.device | str) -> Record:
    """With every tensor on `device`, through dataclasses, dicts, lists and tuples. What is there already is kept."""
    value: Any = record
    if isinstance(value, torch.Tensor):
        return cast(Record, value.to(device))
    parts: dict[Any, Any]
    if dataclasses.is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, dict | list | tuple):
        parts = value if isinstance(value, dict) else dict(enumerate(value))
    else:
        return record
    moved = {name: to_device(part, device) for name, part in parts.items()}
    if all(moved[name] is part for name, part in parts.items()):
        return record  # with its cached properties
    kind: Any = type(value)
    if dataclasses.is_dataclass(value):
        return kind(**moved)
    return kind(moved) if isinstance(value, dict) else getattr(kind, "_make", kind)(moved.values())


def check_finite(tensors: Iterable[torch.Tensor], path: Path | str) -> None:
    """What could not be read again must not replace a sound file."""
    if not all(map(_is_finite, tensors)):
        raise SplatarError(f"{path} was not written, since some of its values are not finite.")


def _is_finite(tensor: torch.Tensor) -> bool:
    return not (tensor.is_floating_point() and tensor.numel()) or all(end.isfinite() for end in tensor.aminmax())


def flattened(record: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested dataclasses and dicts, by their dotted names."""
    if dataclasses.is_dataclass(record):
        record = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    if isinstance(record, dict):
        for key, item in record.items():
            yield from flattened(item, f"{name}.{key}".lstrip("."))
    else:
        yield name, record


def save_record(record: Any, path: Path, kind: str, version: int) -> None:
    """Write a dataclass whose fields are tensors, dicts of tensors, such dataclasses, or JSON values, None too."""
    tensors: dict[str, torch.Tensor] = {}
    values: dict[str, Any] = {}
    for name, value in flattened(record):
        if isinstance(value, torch.Tensor):
            tensors[name] = value.detach().cpu().contiguous().clone()
        else:
            values[name] = value
    check_finite(tensors.values(), path)
    # One entry only: safetensors writes several in random order, and equal records should give equal bytes.
    header = json.dumps({"kind": kind, "version": version, "values": values})
    with atomic_file(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # safetensors would leave the file private
        save_file(tensors, partial, metadata={"splatar": header})
        partial.chmod(mode)


def load_record(cls: type[Record], path: Path, kind: str, version: int) -> Record:
    """Read what `save_record` wrote. Half-precision tensors come back as float32."""
    if path.is_dir():
        raise SplatarError(f"{path} is a folder; name the {kind}'s .safetensors file in it.")
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {})["splatar"])
            if header["kind"] != kind:
                raise SplatarError(f"{path} is a splatar {header['kind']} file, not a splatar {kind} file.")
            if header["version"] != version:
                raise SplatarError(f"{path} has {kind} format {header['version']}; this splatar reads {version}.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        tensors = {name: item.float() if item.dtype == torch.float16 else item for name, item in tensors.items()}
        if not all(item.dtype in _TYPES and _is_finite(item) for item in tensors.values()):
            raise ValueError("an array of another type, or not finite")
        return _assemble(cls, header["values"] | tensors, "")
    except FileNotFoundError:
        raise SplatarError(f"{path} does not exist.") from None
    except (SafetensorError, OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise SplatarError(f"{path} is damaged, or is not a splatar {kind} file.") from error


def _assemble(cls: Any, entries: dict[str, Any], prefix: str) -> Any:
    if NoneType in get_args(cls):
        saved_as_none = entries.get(prefix.removesuffix("."), ...) is None
        return None if saved_as_none else _assemble(get_args(cls)[0], entries, prefix)
    if dataclasses.is_dataclass(cls) and isinstance(cls, type):
        hints = get_type_hints(cls)
        saved = {name.removeprefix(prefix).partition(".")[0] for name in entries if name.startswith(prefix)}
        present = [f for f in dataclasses.fields(cls) if f.default is dataclasses.MISSING or f.name in saved]
        return cls(**{f.name: _assemble(hints[f.name], entries, f"{prefix}{f.name}.") for f in present})
    if get_origin(cls) is dict:
        return {name.removeprefix(prefix): value for name, value in entries.items() if name.startswith(prefix)}
    value = entries[prefix.removesuffix(".")]
    return tuple(value) if get_origin(cls) is tuple else value
