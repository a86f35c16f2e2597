"""Write envs/requirements.txt: what pyproject.toml needs, at the versions installed here."""

import tomllib
from importlib.metadata import distribution
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
# MediaPipe asks for these. Its Holistic model imports none of the first three.
UNUSED = {"jax", "jaxlib", "sounddevice"}
SUBSTITUTES = dict.fromkeys(["opencv-contrib-python", "opencv-python"], "opencv-python-headless")
# The CUDA build of torch brings these itself; see envs/install.sh.
CUDA = ("nvidia-", "cuda-", "triton")


def pins(wanted: list[str]) -> dict[str, str]:
    versions: dict[str, str] = {}
    pending, seen = [Requirement(text) for text in wanted], set()
    while pending:
        requirement = pending.pop()
        name: str = canonicalize_name(requirement.name)
        if name in UNUSED or name.startswith(CUDA) or str(requirement) in seen:
            continue
        seen.add(str(requirement))
        name = SUBSTITUTES.get(name, name)
        installed = distribution(name)
        versions[name] = installed.version.partition("+")[0]
        for needed in map(Requirement, installed.requires or ()):
            if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in ("", *requirement.extras)):
                pending.append(needed)
    return versions


if __name__ == "__main__":
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = (wanted for extra, wanted in project["optional-dependencies"].items() if extra != "oracles")
    versions = pins([*project["dependencies"], *chain(*extras)])
    lines = ["# Written by `make pins`; installed by install.sh.", *(f"{n}=={v}" for n, v in sorted(versions.items()))]
    (ROOT / "envs" / "requirements.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
