"""Time `splatar animate` as a user runs it, from the command's start and with the encoder.

    python benchmarks/animate.py AVATAR [MOTION]... [--size 1024x1024] [--cores N] [--suffix .mp4] [--caricature]

The first frame's time is that of a whole run which writes the motion's first frame alone. The rate is that of the
frames beyond it. Run it twice: the first run compiles the kernels.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

ONE_FRAME = ["--speed=100", "--fps=1"]  # of any motion shorter than 100 s


def run(arguments: list[str]) -> tuple[int, float, float, float]:
    """Frames, seconds, CPU seconds and the largest process's megabytes."""
    start = time.perf_counter()
    command = subprocess.Popen([sys.executable, "-m", "splatar", "animate", *arguments], stdout=subprocess.PIPE)
    _, status, usage = os.wait4(command.pid, 0)
    seconds, written = time.perf_counter() - start, re.search(rb"(\d+) frame", command.communicate()[0])
    if status or not written:
        sys.exit("The animation failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return int(written[1]), seconds, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("avatar")
    parser.add_argument("motions", nargs="*", default=["turntable", "expressions"])
    parser.add_argument("--size", default="1024x1024")
    parser.add_argument("--cores", default="2")
    parser.add_argument("--suffix", default=".mp4", help="An empty one writes a folder of PNG files.")
    parser.add_argument("--caricature", action="store_true", help="Time each motion again, with the slider moving.")
    options = parser.parse_args()
    print("| motion | frames | first frame, s | frames/s | CPU ms a frame | whole run, s | memory, MB |")
    print("|---|---|---|---|---|---|---|")
    sliders = [[], ["--caricature=0:1:0"]] if options.caricature else [[]]
    for motion, slider in product(options.motions, sliders):
        with TemporaryDirectory() as folder:
            out = Path(folder) / f"out{options.suffix}"
            common = [options.avatar, motion, f"--out={out}", f"--size={options.size}", f"--cores={options.cores}"]
            few, first, first_cpu, _ = run([*common, *slider, *ONE_FRAME])
            count, seconds, cpu, megabytes = run([*common, *slider])
        rate, cost = (count - few) / (seconds - first), 1000 * (cpu - first_cpu) / max(count - few, 1)
        name = " ".join([Path(motion).name, *slider])
        print(f"| {name} | {count} | {first:.1f} | {rate:.1f} | {cost:.0f} | {seconds:.1f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
