"""The JSON Schema and the manual's tables, made from the classes. `make reference` rewrites both."""

import json
from pathlib import Path
from typing import Any

from splatar.settings.home import workflow_home
from splatar.settings.load import DEFAULT_PRESET, presets, resolve
from splatar.settings.root import Settings, section_types, setting_names

_MARKER = "<!-- `make reference` writes the rest of this page. -->\n"
_KINDS = {"integer": "whole number", "boolean": "true or false", "string": "text", "object": "mapping"}


def schema() -> dict[str, Any]:
    whole = Settings.model_json_schema()
    whole["properties"]["preset"] = {"enum": list(presets()), "default": DEFAULT_PRESET}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **whole}


def _allowed(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(_allowed(option) for option in field["anyOf"] if option.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if field["type"] == "array":
        if "items" not in field:
            return "pair"
        return "list of pairs" if field["items"].get("type") == "array" else "list"
    if field.get("format") == "path":
        return "path"
    text = "even number" if field.get("multipleOf") == 2 else _KINDS.get(field["type"], field["type"])
    if "minimum" in field:
        text += f", {field['minimum']} " + (f"to {field['maximum']}" if "maximum" in field else "or more")
    return text


def table() -> str:
    names = sorted(presets(), key=lambda name: name != DEFAULT_PRESET)
    values = [resolve({"preset": name}).model_dump(mode="json") for name in names]
    rows = [["setting", *(f"`{name}`" for name in names), "allowed", "meaning"], ["---"] * (len(names) + 3)]
    for name in setting_names():
        section, _, key = name.rpartition(".")
        field = section_types().get(section, Settings).model_json_schema()["properties"][key]
        given = (preset.get(section, preset)[key] for preset in values)
        shown = ["unset" if value is None else json.dumps(value) for value in given]
        rows.append([f"`{name}`", *shown, _allowed(field), " ".join(field["description"].split())])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def generated_files() -> dict[Path, str]:
    """What each generated file of the checkout should hold."""
    page = workflow_home() / "docs" / "configuration.md"
    prose = page.read_text(encoding="utf-8").partition(_MARKER)[0]
    return {
        workflow_home() / "workflow" / "schemas" / "config.schema.json": json.dumps(schema(), indent=2) + "\n",
        page: f"{prose}{_MARKER}\n{table()}",
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
