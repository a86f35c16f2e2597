"""A build hook. Left to itself, pip would blame a dependency for an unsupported Python."""

import platform
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PythonCheck(BuildHookInterface):
    def initialize(self, version: str, build_data: "dict[str, Any]") -> None:
        if platform.python_version() not in self.metadata.core.python_constraint:
            raise SystemExit(
                f"splatar needs Python 3.11 or 3.12, and this is {platform.python_version()}. Make an environment "
                "with one of them (python3.12 -m venv ENV, uv venv --seed --python 3.12 ENV, or conda create -n ENV "
                "python=3.12), and install splatar with its pip."
            )
