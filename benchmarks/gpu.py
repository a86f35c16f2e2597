"""Check and time splatar on a GPU machine that has no network, and on which splatar is not installed.

    python benchmarks/gpu.py prepare results/SUBJECT FOLDER    # where splatar has run; copy FOLDER and the checkout
    python benchmarks/gpu.py run FOLDER [--only PART]... [--device D] [--tiny]

The machine needs torch, Triton, Numba, NumPy, SciPy, Pillow, safetensors, PyYAML, tqdm, threadpoolctl and pytest.
Tests that need OpenCV are skipped where it is absent. Each part runs in a process of its own, so that one failure
hides no other.
"""

import argparse
import os
import re
import subprocess
import sys
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any
from unittest import SkipTest
from unittest.mock import MagicMock, patch

ROOT = Path(__file__).resolve().parents[1]
PARTS = ("tests", "rasteriser", "training")
CARRIED = (
    "pydantic",
    "pydantic_core",
    "annotated_types",
    "typing_inspection",
    "platformdirs",
    "psutil",
    "roma",
    "trimesh",
)
UNNEEDED = ("cv2", "ffmpeg", "imageio_ffmpeg", "pycolmap")  # imported, but training from here calls none


def carry_libraries(folder: Path, python: str) -> None:
    platform = "--python-version", python, "--platform", "manylinux2014_x86_64", "--only-binary", ":all:"
    options = "--quiet", "--upgrade", "--no-deps", "--no-compile", "--target", folder / "libraries"
    pins = (f"{name}=={version(name)}" for name in CARRIED)
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *platform, *pins], check=True)


def stand_in(name: str) -> None:
    def member(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return MagicMock(side_effect=SkipTest(f"{name} is not installed"))

    sys.modules[name] = module_from_spec(ModuleSpec(name, None))
    vars(sys.modules[name])["__getattr__"] = member


def run_part(part: str, folder: Path, device: str, tiny: bool) -> int:
    sys.path.insert(0, str(ROOT / "src"))
    sys.path.append(str(folder / "libraries"))
    for name in UNNEEDED:
        if not find_spec(name):
            stand_in(name)
    from splatar.cli.pipeline import cache

    with patch.object(cache, "baked_body", lambda *_: folder / "body.safetensors"):
        if part == "tests":
            import pytest

            tests = sorted((ROOT / "tests").rglob("test_pretence.py" if tiny else "test_*.py"))
            files = [str(file) for file in tests if re.search(r"def test_\w+\([^)]*\b(gpu|device)\b", file.read_text())]
            return pytest.main(["-q", "-rfEs", "--tb=short", "--continue-on-collection-errors", "-m", "gpu", *files])
        if part == "rasteriser":
            import rasterize

            scenes = ["tiny"] if tiny else ["avatar-large", "person"]
            with patch.object(sys, "argv", ["rasterize", f"--device={device}", *(f"--scene={x}" for x in scenes)]):
                rasterize.main()
            print("Target: with backward, the faster of gsplat and diff-gaussian-rasterization takes twice as long.")
        else:
            import gpu_training

            gpu_training.report(folder, device, tiny)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    prepare, run = commands.add_parser("prepare"), commands.add_parser("run")
    prepare.add_argument("subject", type=Path)
    prepare.add_argument("folder", type=Path)
    prepare.add_argument("--python", default="3.12", help="the GPU machine's version")
    run.add_argument("folder", type=Path)
    run.add_argument("--only", action="append", choices=PARTS)
    run.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    run.add_argument("--tiny", action="store_true", help="a few steps on a few views, to try the script itself")
    options = parser.parse_args()
    folder = options.folder.resolve()
    if options.command == "prepare":
        import gpu_training

        gpu_training.prepare(options.subject, folder)
        carry_libraries(folder, options.python)
        print(f"{folder}: {sum(file.stat().st_size for file in folder.rglob('*')) / 2**20:.0f} MiB")
        return 0
    if len(parts := options.only or PARTS) == 1:
        return run_part(parts[0], folder, options.device, options.tiny)
    failed = []
    for part in parts:
        print(f"\n== {part}", flush=True)
        arguments = "run", folder, f"--only={part}", f"--device={options.device}", *["--tiny"] * options.tiny
        if subprocess.run(
            [sys.executable, __file__, *arguments], env=os.environ | {"PYTHONUNBUFFERED": "1"}
        ).returncode:
            failed.append(part)
    print(f"\nFailed: {', '.join(failed)}." if failed else "\nEvery part ran.")
    return len(failed)


if __name__ == "__main__":
    sys.exit(main())
