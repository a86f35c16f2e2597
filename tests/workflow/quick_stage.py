"""What every stage is replaced by in the tests' copy of the checkout: the same files, made at once."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from pathlib import Path

from splatar.cli.pipeline.stages import STAGES
from splatar.errors import SplatarError
from splatar.formats.atomic import atomic_file, atomic_folder

SCORES = {"description": "", "mean": {"psnr": 30}, "frames": {}}
CONTENTS = {  # what the batch's table reads
    "frames": {"fps": 1, "frame_count": 1, "width": 1, "height": 1, "views": []},
    "evaluate": {"protocols": {"strict": SCORES}},
}


def run(name, arguments):
    stage = STAGES[name]
    for text in (f"\r{name} progress 1/2", f"\r{name} progress 2/2", "\n"):  # as tqdm writes
        sys.stderr.write(text)
    warnings.warn("a library's warning", stacklevel=1)
    if name == "frames" and arguments["video"].is_file() and arguments["video"].read_text() == "nobody":
        raise SplatarError("No person was found in the video.")
    record = {key: str(value) for key, value in arguments.items()} | {"omp": os.environ["OMP_NUM_THREADS"]}
    record |= {"gpu": os.environ.get("CUDA_VISIBLE_DEVICES")} | CONTENTS.get(name, {})
    record |= {"padding": " " * int(os.environ.get(f"QUICK_BYTES_{name}", 0))}
    with ExitStack() as stack:
        for output in set(stage.outputs) - {"checkpoint"}:
            partial = stack.enter_context((atomic_folder if stage.marker else atomic_file)(arguments[output]))
            (partial / (stage.marker or "")).write_text(json.dumps(record))
        if os.environ.get("QUICK_CRASH") == name:
            raise ZeroDivisionError("a fault of ours")
        if os.environ.get("QUICK_HANG") == name:
            stack.enter_context(tempfile.NamedTemporaryFile())
            subprocess.Popen(["sleep", "120"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)  # as ffmpeg would
            Path(os.environ["QUICK_PID"]).write_text(str(os.getpid()))
            time.sleep(120)
    for extra in stage.beside:
        arguments[next(iter(stage.outputs))].with_name(extra).write_text(name)
