"""A digest of the code and data that a module can reach, found without importing it.

Snakemake notices a changed rule, but not a change in the modules that the rule's command imports.
"""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from splatar.settings.home import PACKAGE

# Every stage imports this file, and must not rerun for another stage's class in it.
_BY_CLASS = "splatar.settings.sections"


@cache
def _file(module: str) -> Path | None:
    top, *parts = module.split(".")
    path = PACKAGE.joinpath(*parts)
    candidates = (path / "__init__.py", path.with_name(f"{path.name}.py")) if top == "splatar" else ()
    # Listing the folder keeps `Avatar` and `avatar.py` apart where file names ignore case.
    return next((c for c in candidates if c.is_file() and {path, c} & set(path.parent.iterdir())), None)


@cache
def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _tree(path: Path) -> ast.Module:
    return ast.parse(_text(path), path)


def _imports(node: ast.AST, package: str, deferred: bool) -> Iterator[tuple[str, str | None]]:
    """(module, name or None) of each import, with those inside functions if `deferred`."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.Import(names=names):
                yield from ((alias.name, None) for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield from ((resolve_name("." * level + (module or ""), package), alias.name) for alias in names)
            case ast.If(test=ast.Name(id="TYPE_CHECKING")) | ast.FunctionDef() if not deferred:
                pass
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                yield from _imports(child, package, deferred)


@cache
def _data(path: Path) -> list[Path]:
    """The data beside a module: what it names, and what no module there names."""
    texts = [_text(sibling) for sibling in path.parent.glob("*.py")]
    files = []
    for entry in path.parent.iterdir():
        if entry.suffix == ".py" or entry.name.startswith((".", "_")) or any(entry.glob("*.py")):
            continue
        if entry.name in _text(path) or not any(entry.name in text for text in texts):
            files += [entry, *entry.rglob("*")]
    return [file for file in files if file.is_file() and file.name != "py.typed"]


def reachable(module: str) -> dict[str, bytes]:
    """The content of everything that `module` depends on within splatar, by name."""
    found: dict[str, bytes] = {}
    pending: list[tuple[str, str | None, bool]] = [(module, None, True)]
    seen = set()
    while pending:
        if (item := pending.pop()) in seen:
            continue
        seen.add(item)
        module, name, used = item
        # A package that is only passed through runs its top level, but none of its lazy imports.
        if parent := module.rpartition(".")[0]:
            pending.append((parent, None, False))
        if name and _file(f"{module}.{name}"):
            pending.append((f"{module}.{name}", None, True))
        elif path := _file(module):
            classes = [node for node in _tree(path).body if isinstance(node, ast.ClassDef) and node.name == name]
            if module == _BY_CLASS and classes:
                found[f"{module}.{name}"] = ast.unparse(classes[0]).encode()
            elif name:
                pending.append((module, None, True))
            else:
                for file in [path, *(_data(path) if used else [])]:
                    found[file.relative_to(PACKAGE).as_posix()] = file.read_bytes()
                package = module if path.stem == "__init__" else parent
                pending += [(*imported, True) for imported in _imports(_tree(path), package, used)]
    return found


@cache
def source_digest(module: str) -> str:
    digest = hashlib.sha256()
    for name, content in sorted(reachable(module).items()):
        digest.update(f"{name}:{len(content)}:".encode() + content)
    return digest.hexdigest()[:16]
