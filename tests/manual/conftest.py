import re

import pytest

from ..pipeline.conftest import demo  # noqa: F401
from .inputs import write_inputs, write_results
from .pages import PAGES, ROOT


@pytest.fixture(scope="session")
def desk(demo, tmp_path_factory):  # noqa: F811
    """A folder with every input that the manual names, and results for every subject."""
    folder = tmp_path_factory.mktemp("desk")
    names = {name for page in PAGES for name in re.findall(r"results/([a-z][\w-]*)", (ROOT / page).read_text("utf-8"))}
    write_inputs(folder, demo.video)
    write_results(folder, demo.results, names)
    return folder
