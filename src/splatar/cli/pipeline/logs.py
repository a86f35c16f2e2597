"""Where a stage's output goes when a rule runs it: progress to the terminal, everything to the log."""

import faulthandler
import io
import logging
import os
import sys
import time
from pathlib import Path
from typing import TextIO

# Beside a log lies, while its stage runs and after it has failed, the sentence to show the user.
FAILURE_SUFFIX = ".failed"
_SECONDS_BETWEEN_STATES = 30


class _Progress(io.TextIOBase):
    """Passes text to the terminal and the log. Of a line that is redrawn, the log gets a few states and the last."""

    encoding = "utf-8"

    def __init__(self, terminal: TextIO, log: TextIO) -> None:
        self._terminal, self._log = terminal, log
        self._unlogged, self._logged_at = "", time.monotonic()

    def write(self, text: str) -> int:
        self._terminal.write(text)
        self._terminal.flush()
        redrawn = text.startswith("\r") and text.strip()
        self._unlogged = redrawn or self._unlogged
        if self._unlogged and (not redrawn or time.monotonic() > self._logged_at + _SECONDS_BETWEEN_STATES):
            self._log.write(f"{self._unlogged}\n")
            self._unlogged, self._logged_at = "", time.monotonic()
        if not text.startswith("\r"):
            self._log.write(text)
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
