"""What starting costs: `splatar --help`, a run with nothing to do, and all of a run that is not its stages' work.

    python benchmarks/startup.py VIDEO [--cold] [more options of `splatar run`]

Run it after any other run. A first-ever run also compiles the kernels and bakes the body; `--cold` times such a run.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def seconds(*arguments: str, **variables: str) -> np.ndarray:
    """By the clock, and of CPU."""
    command, before = [Path(sys.executable).with_name("splatar"), *arguments], now()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return now() - before


def now() -> np.ndarray:
    return np.array([time.perf_counter(), sum(os.times()[2:4])])


def show(label: str, figures: np.ndarray, unit: str = "s", target: str = "") -> None:
    print(f"{label:42}{figures[0]:8.2f} {unit}{figures[1]:8.2f} {unit}   {target}", flush=True)


def main(arguments: list[str], scratch: Path) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installation has its bytecode.
    if "--cold" in arguments:
        arguments.remove("--cold")
        os.environ["SPLATAR_CACHE"] = str(scratch / "cache")
    print(f"{'':42}{'clock':>10}{'CPU':>10}   target")
    show("splatar --help", np.median([seconds("--help") for _ in range(7)], 0), target="0.3 s")

    run = "run", "--preset=preview", "--cores=2", f"--out={scratch / 'results'}", *arguments
    paths = [str(Path(__file__).resolve().with_name("startup_probe")), *filter(None, [os.environ.get("PYTHONPATH")])]
    whole = seconds(*run, PYTHONPATH=os.pathsep.join(paths), STARTUP_NOTES=str(scratch))
    notes = {path.stem: json.loads(path.read_text()) for path in scratch.glob("*.json")}
    work, kernels = (np.sum([note[account] for note in notes.values()], 0) for account in ("work", "kernels"))
    show("a run with nothing to do", np.median([seconds(*run) for _ in range(3)], 0), target="5 s")
    show("the whole run", whole)
    show("  the stages' own work", work)
    show("    of that, the body's bake", np.array(notes["body"]["work"]))
    show("  loading or compiling kernels", kernels)
    show("  Snakemake, interpreters and imports", whole - work - kernels)
    show("Snakemake and start-up add", 100 * (whole / work - 1), "%", target="15 %")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(sys.argv[1:], Path(folder))
