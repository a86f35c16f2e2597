"""What the manual links to and names exists."""

import ast
import json
import re
import tomllib
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pkgutil import resolve_name

import pytest
from packaging.requirements import Requirement
from typer.main import get_command

from splatar.cli.main import app
from splatar.settings.root import section_types, setting_names

from .pages import PAGES, ROOT, anchors, commands, links, spans, table

each_page = pytest.mark.parametrize("page", PAGES)
FOLDERS = ("benchmarks", "config", "docs", "envs", "rules", "scripts", "src", "tests", "workflow", ".ci")
COMMANDS = get_command(app).commands
FILE_TYPES = "json|npz|npy|ply|spz|glb|html|mp4|safetensors|yaml|csv|txt|log|tsv|png|py|smk|md"


@cache
def sources():
    return [*ROOT.glob("*.py"), *(path for folder in FOLDERS for path in (ROOT / folder).rglob("*.[ps][ym]*"))]


@each_page
def test_links_lead_to_files_and_headings(page):
    for link in links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / path).resolve() if path else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target.relative_to(ROOT.resolve()).as_posix()), link


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {link.partition("#")[0] for link in links("README.md")} == {"README.md"}


@each_page
def test_named_files_exist(page):
    words = [word for text in spans(page) for word in text.split()]
    for word in words + [word for command in commands([page]) for word in command.words]:
        if re.fullmatch(r"[\w/]+\.(py|smk)", word) and word != "adapter.py":  # Its first folders may be left out.
            assert any(path.match(word) for path in sources()), word
        elif word.partition("/")[0] in FOLDERS and re.fullmatch(r"[\w.-]*/[a-z\d_./-]*", word):
            assert (ROOT / word).exists() or word.endswith(".tsv"), word  # Results have a `benchmarks/` too.


@each_page
def test_named_settings_and_python_names_exist(page):
    for name in (name for text in spans(page) for name in re.findall(r"^[a-z_]+(?:\.\w+)+", text)):
        if re.search(rf"\.({FILE_TYPES})$", name):
            continue
        if name.startswith("splatar."):
            resolve_name(name)
        elif (first := name.partition(".")[0]) in section_types() and first not in ("avatar", "body", "scene"):
            assert name in setting_names()
        elif first in section_types() and name not in setting_names():  # The snippets' objects have these names.
            kind = resolve_name("splatar.body.model.BodyModel" if first == "body" else f"splatar.{first.title()}")
            assert name.split(".")[1] in [*dir(kind), *kind.__dataclass_fields__], name


@each_page
def test_named_commands_have_the_named_options(page):
    for words in [text.split() for text in spans(page)] + [command.words for command in commands([page])]:
        words = [word.strip("[].") for word in words]
        options = {word.partition("=")[0] for word in words[: [*words, "--"].index("--")] if word.startswith("--")}
        match words:
            case ["splatar", name, *_] if not name.startswith("-"):
                known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
                assert options <= known, words
            case ["make", target, *_]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text(), words
            case ["python", "-m", script, *_] | ["python", script, *_] if script.startswith(("benchmarks", "scripts")):
                source = (ROOT / f"{script.removesuffix('.py').replace('.', '/')}.py").read_text()
                assert all(option in source for option in options), words


def test_each_package_imports_only_from_those_above_it():
    order = [row[0].strip("`") for row in table("docs/architecture.md", "Packages")]
    package = ROOT / "src" / "splatar"
    assert sorted(order) == sorted(path.parent.name for path in package.glob("*/__init__.py"))
    for place, name in enumerate(order):
        for file in (package / name).rglob("*.py"):
            used = {
                f"{node.module}.{alias.name}".split(".")[1]
                for node in ast.walk(ast.parse(file.read_bytes()))
                if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "splatar"
                for alias in node.names
            }
            assert not used & set(order[place + 1 :]), file


def licences(column):
    rows = table("docs/licences.md", "Packages")
    return {name: row[0] for row in rows for name in row[column].split(", ") if name}


def test_the_licences_page_lists_what_pyproject_names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {Requirement(text).name for text in project["dependencies"]}
    extras = {Requirement(text).name for texts in project["optional-dependencies"].values() for text in texts}
    assert (set(licences(1)), set(licences(2))) == (needed, extras - needed)


@pytest.mark.parametrize(("name", "licence"), (licences(1) | licences(2)).items())
def test_a_licence_is_the_one_that_its_package_states(name, licence):
    try:
        package = distribution(name)
    except PackageNotFoundError:
        pytest.skip(f"{name} is not installed")
    stated = {key: package.metadata.get_all(key, []) for key in ("License-Expression", "License", "Classifier")}
    if stated["License-Expression"]:
        (expression,) = stated["License-Expression"]
        assert licence == expression or (licence.partition(",")[0] in expression.split(" AND ") and "," in licence)
    else:
        files = [file.read_text("utf-8") for file in package.files if re.search(r"-info/.*LICEN", str(file))]
        family = licence if licence == "non-commercial" else licence.partition("-")[0]
        assert family in json.dumps(stated) + "".join(text[:3000] for text in files[:1])
