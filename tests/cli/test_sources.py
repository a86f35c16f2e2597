"""The source digest sees all that Python would load, and little more."""

import json
import subprocess
import sys

import pytest

from splatar.cli.pipeline import sources
from splatar.cli.pipeline.stages import STAGES

PACKAGE = {
    "__init__.py": "def __getattr__(name):\n    import splatar.lazy",
    "lazy.py": "",
    "unused.py": "",
    "settings/__init__.py": "",
    "settings/sections.py": "class Mine: pass\nclass Other: pass",
    "a/__init__.py": "",
    "a/stage.py": "from ..settings.sections import Mine\nfrom . import near\ndef f():\n    from splatar.b import g",
    "a/near.py": "TABLE = 'table.json'",
    "a/table.json": "",
    "a/report.py": "PAGE = 'page.html'",
    "a/page.html": "",
    "b/__init__.py": "from splatar.b.deep import g",
    "b/deep.py": "",
    "b/assets/mesh.bin": "",
}


def forget():
    for function in vars(sources).values():
        getattr(function, "cache_clear", lambda: None)()


@pytest.fixture
def package(tmp_path, monkeypatch):
    for name, text in PACKAGE.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sources, "PACKAGE", tmp_path)
    forget()
    yield tmp_path
    forget()


def changes_digest(file, text):
    before = sources.source_digest("splatar.a.stage")
    file.write_text(text)
    forget()
    return sources.source_digest("splatar.a.stage") != before


def test_which_files_count(package):
    ignored = {name for name, text in PACKAGE.items() if not changes_digest(package / name, text + "\n# edited")}
    assert ignored == {"lazy.py", "unused.py", "settings/sections.py", "a/report.py", "a/page.html"}


def test_only_the_stages_own_section_counts(package):
    sections = package / "settings" / "sections.py"
    assert not changes_digest(sections, "class Mine: pass\nclass Other: x = 1")
    assert changes_digest(sections, "class Mine: x = 1\nclass Other: x = 1")


def test_every_module_that_the_real_stages_load_is_found():
    modules = [stage.module for stage in STAGES.values()]
    script = f"import json, sys, {', '.join(modules)}; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]).splitlines()[-1])
    found = {name.removesuffix(".py").removesuffix("/__init__") for m in modules for name in sources.reachable(m)}
    ours = {name.removeprefix("splatar.").replace(".", "/") for name in loaded if name.startswith("splatar.")}
    assert ours - found <= {"settings/sections"}
