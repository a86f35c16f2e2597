"""What surrounds a stage when a rule runs it."""

import os
import shlex
import shutil
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from splatar.cli.messages import explain
from splatar.cli.pipeline.logs import FAILURE_SUFFIX, log_to
from splatar.cli.pipeline.processes import die_with_parent
from splatar.cli.pipeline.scratch import scratch
from splatar.cli.pipeline.stages import Stage

_LESS_MEMORY = {"train": " To need less, lower avatar.max_splats, train.max_frames or frames.max_side."}


@contextmanager
def as_job(stage: Stage, log_path: Path) -> Iterator[None]:
    """Run a block for a rule, whose log is `<subject>/logs/<stage>.log`: announce it, log it, and note a failure."""
    # Ctrl-C is as any other kill, after which Snakemake tidies up. An exception would wait for kernels and threads.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    log_path = log_path.resolve()
    log, note = log_to(log_path), log_path.with_suffix(FAILURE_SUFFIX)
    killed = f"The {stage.name} stage was killed, perhaps for lack of memory; see {log_path}."
    try:
        with scratch() as temporary:
            os.environ["TMPDIR"] = str(temporary)
            die_with_parent(lambda: shutil.rmtree(temporary.parent, ignore_errors=True))
            note.write_bytes(os.fsencode(killed + _LESS_MEMORY.get(stage.name, "")))
            print(f"In {Path.cwd()}: splatar {shlex.join(sys.argv[1:])}", file=log)
            print(f"[{log_path.parent.parent.name}] {stage.name}: {stage.summary}", file=sys.stderr)
            yield
    except Exception as error:
        sentence = explain(error) or f"The {stage.name} stage failed unexpectedly; see {log_path}."
        with suppress(OSError):  # The disk may be full.
            note.write_bytes(os.fsencode(sentence))
        with suppress(OSError):
            traceback.print_exception(error, file=log)
        sys.exit(1)
    print("Finished.", file=log)
    note.unlink()
