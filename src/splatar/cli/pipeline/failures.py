"""Why subjects failed. Each failed job leaves a sentence beside its log."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from splatar.cli.messages import no_space
from splatar.cli.pipeline.logs import FAILURE_SUFFIX
from splatar.cli.pipeline.processes import end_jobs

INTERRUPTED = "Interrupted; the same command carries on from here."


def failure_notes(folder: Path) -> list[Path]:
    """Those in one subject's folder of results."""
    return sorted((folder / "logs").glob(f"*{FAILURE_SUFFIX}"))


def failure(folder: Path) -> str | None:
    """A note is empty if there was no room to write it."""
    return next((os.fsdecode(note.read_bytes()) or no_space(folder) for note in failure_notes(folder)), None)


def is_interruption(record: logging.LogRecord) -> bool:
    return str(record.msg).startswith("Terminating processes on user request")


class FailureWitness(logging.Filter):
    """Reads Snakemake's log, and writes the sentence for a job that could not: one that Slurm refused, say."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self._notes: dict[int, Path] = {}  # by job
        self.interrupted = False

    def filter(self, record: logging.LogRecord) -> bool:
        if is_interruption(record):
            self.interrupted = True
            end_jobs()  # Snakemake would wait for any that the signal did not reach.
        fields = vars(record)
        match fields.get("event"):
            case "job_info" if fields["log"] and "subject" in fields["wildcards"]:
                name = Path(fields["log"][0]).with_suffix(FAILURE_SUFFIX).name
                self._notes[fields["jobid"]] = self._results / fields["wildcards"]["subject"] / "logs" / name
                self._notes[fields["jobid"]].unlink(missing_ok=True)  # an earlier attempt's
            case "job_error" if (note := self._notes.get(fields["jobid"])) and not note.exists():
                reason = " ".join(
                    str(fields.get("rule_msg") or "").partition("For further")[0].partition("\n")[0].split()
                )
                logs = [Path(log).resolve() for log in fields["log"] if log and Path(log).is_file()]
                where = f"See {logs[-1]}." if logs else ""
                parts = f"The {fields['rule_name']} job failed.", reason, where
                with suppress(OSError):  # The disk may be full.
                    note.parent.mkdir(parents=True, exist_ok=True)
                    note.write_bytes(os.fsencode(" ".join(filter(None, parts))))
        return True
