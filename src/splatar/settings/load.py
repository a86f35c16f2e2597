"""From layers to validated settings: defaults < stack < preset < file < overrides."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from splatar.errors import SplatarError
from splatar.settings.home import workflow_home
from splatar.settings.layers import Layer, merge, parse_override, read_layer
from splatar.settings.root import Settings, section_types, setting_names

DEFAULT_PRESET = "standard"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((workflow_home() / "config" / "presets").glob("*.yaml"))}


def gather(preset: str | None = None, config: Path | None = None, overrides: Sequence[str] = ()) -> Layer:
    """What the command line asks for, as one layer. `preset` wins over a preset that the file names."""
    return merge(
        [read_layer(config) if config else {}, {"preset": preset} if preset else {}, *map(parse_override, overrides)]
    )


def resolve(layer: Layer) -> Settings:
    """Lay `layer` over the preset that it names, and validate the result."""
    name, known = layer.get("preset") or DEFAULT_PRESET, presets()
    if not isinstance(name, str) or name not in known:
        raise SplatarError(f"There is no preset {name!r:.80}; choose {' or '.join(known)}.")
    values = merge([{section: {} for section in section_types()}, read_layer(known[name]), layer])
    if values.get("stack") == "paper":
        values = merge([read_layer(workflow_home() / "config" / "paper-stack.yaml"), values])
    values.pop("preset", None)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SplatarError(_explain(error.errors()[0])) from error


def _explain(error: ErrorDetails) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    given = error["input"]
    match error["type"]:
        case "extra_forbidden":
            while isinstance(given, dict) and given:
                inner, given = next(iter(given.items()))
                key = f"{key}.{inner}"
            return f"There is no setting {key!r:.80}; did you mean {_nearest(key[:80])!r}?"
        case "value_error":
            reason = str(error["ctx"]["error"])
            return f"{key}: {reason}" if key else reason
        case "model_type":
            return f"{key} is a section, so name a setting in it, such as {_nearest(key)}."
        case "tuple_type" | "missing" | "too_long" if key == "split.test_frames":
            return f"{key} must be a list of [first, last] pairs, such as [[40, 51]]."
        case "tuple_type":
            wanted = "must be a list, in square brackets"
        case "int_parsing" | "int_type":
            wanted = "must be a whole number"
        case "float_parsing" | "float_type" if key in ("frames.start", "frames.end"):
            wanted = "must be a time, such as 12.5 or 1:05"
        case "float_parsing" | "float_type":
            wanted = "must be a number"
        case "bool_parsing" | "bool_type":
            wanted = "must be true or false"
        case _:
            wanted = error["msg"].replace("Input should", "must")
    return f"{key} {wanted}, not {'empty' if given is None else repr(given):.80}."


def _nearest(key: str) -> str:
    def likeness(name: str) -> float:
        # A key with no dot may be a misspelt section, or a setting without its section.
        forms = [name] if "." in key else [name, *name.split(".")]
        return max(difflib.SequenceMatcher(None, key.lower(), form).ratio() for form in forms)

    return max([*setting_names(), "preset"], key=likeness)
