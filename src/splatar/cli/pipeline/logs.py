"""Where a stage's output goes when a rule runs it: progress to the terminal, everything to the log."""

import faulthandler
import io
import logging
import os
import sys
from pathlib import Path
from typing import TextIO

# Beside a log lies, while its stage runs and after it has failed, the sentence to show the user.
FAILURE_SUFFIX = ".failed"


class _Progress(io.TextIOBase):
    """Passes text to the terminal. The log gets only the last state of a line that is redrawn."""

    encoding = "utf-8"

    def __init__(self, terminal: TextIO, log: TextIO) -> None:
        self._terminal, self._log, self._line = terminal, log, ""

    def write(self, text: str) -> int:
        self._terminal.write(text)
        self._terminal.flush()
        *finished, unfinished = (self._line + text).split("\n")
        self._log.writelines(line.rpartition("\r")[2] + "\n" for line in finished)
        self._line = unfinished.rpartition("\r")[2]
        return len(text)

    def isatty(self) -> bool:
        return self._terminal.isatty()

    def fileno(self) -> int:
        return self._terminal.fileno()


def log_to(path: Path) -> TextIO:
    """Copy `sys.stderr`, where tqdm draws, to a log that also takes all printing, warnings and crashes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    log = path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
    os.dup2(log.fileno(), 1)
    sys.stdout, sys.stderr = log, _Progress(sys.stderr, log)
    faulthandler.enable(log)
    logging.basicConfig(stream=log)
    logging.captureWarnings(True)
    return log
