"""What the code imports is declared, and what is declared is pinned."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from splatar.settings.home import PACKAGE, workflow_home

PROJECT = tomllib.loads((workflow_home() / "pyproject.toml").read_text())["project"]
OPTIONAL = [text for extra in ("estimators", "scores") for text in PROJECT["optional-dependencies"][extra]]
BROUGHT_BY_OTHERS = {"cv2", "llvmlite", "onnxruntime", "pydantic_core", "triton"}
THE_USERS_OWN = {"diff_gaussian_rasterization"}


def test_every_import_is_a_dependency():
    imported = set()
    for file in set(PACKAGE.rglob("*.py")) - set(PACKAGE.rglob("*_worker.py")):  # those run in other environments
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    foreign = imported - sys.stdlib_module_names - BROUGHT_BY_OTHERS - THE_USERS_OWN - {"splatar"}
    declared = {canonicalize_name(Requirement(text).name) for text in PROJECT["dependencies"] + OPTIONAL}
    assert {
        name for name in foreign if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    } == set()


def test_every_dependency_is_pinned_within_its_range():
    lines = (workflow_home() / "envs" / "requirements.txt").read_text().splitlines()
    pinned = dict(line.split("==") for line in lines if not line.startswith("#"))
    for requirement in map(Requirement, PROJECT["dependencies"] + OPTIONAL + PROJECT["optional-dependencies"]["dev"]):
        version = pinned.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"{requirement}: run `make pins`"
