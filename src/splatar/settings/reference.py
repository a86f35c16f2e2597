"""The JSON Schema and the manual's tables, made from the classes. `make reference` rewrites both."""

import json
from itertools import groupby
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
        if "enum" in field["items"]:
            return f"list of {_allowed(field['items'])}"
        return "list of pairs" if field["items"].get("type") == "array" else "list"
    if field.get("format") == "path":
        return "path"
    text = "even number" if field.get("multipleOf") == 2 else _KINDS.get(field["type"], field["type"])
    highest = field.get("maximum")
    if "minimum" in field:
        text += f", {field['minimum']} " + (f"to {highest}" if highest else "or more")
    elif "exclusiveMinimum" in field:
        text += f", above {field['exclusiveMinimum']}" + (f" and up to {highest}" if highest else "")
    return text


def _shown(value: object) -> str:
    if value is None:
        return "unset"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def table() -> str:
    """A table for each section. The presets are named only where they differ from the default one."""
    values = {name: resolve({"preset": name}).model_dump(mode="json") for name in presets()}
    lines = []
    for section, names in groupby(setting_names(), lambda name: name.rpartition(".")[0]):
        lines += ["", f"### {section or 'General'}", "", "| setting | default | presets | allowed | meaning |"]
        lines.append("| --- | --- | --- | --- | --- |")
        fields = section_types().get(section, Settings).model_json_schema()["properties"]
        for name in names:
            key = name.rpartition(".")[2]
            given = {preset: _shown(each.get(section, each)[key]) for preset, each in values.items()}
            default = given[DEFAULT_PRESET]
            others = ", ".join(f"{preset} {value}" for preset, value in given.items() if value != default)
            meaning = " ".join(fields[key]["description"].split())
            lines.append(f"| `{name}` | {default} | {others} | {_allowed(fields[key])} | {meaning} |")
    return "\n".join(lines) + "\n"


def generated_files() -> dict[Path, str]:
    """What each generated file of the checkout should hold."""
    page = workflow_home() / "docs" / "configuration.md"
    prose = page.read_text(encoding="utf-8").partition(_MARKER)[0]
    return {
        workflow_home() / "workflow" / "schemas" / "config.schema.json": json.dumps(schema(), indent=2) + "\n",
        page: f"{prose}{_MARKER}{table()}",
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
