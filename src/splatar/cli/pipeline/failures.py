"""Why subjects failed. Each failed job leaves a sentence beside its log."""

import logging
import os
from pathlib import Path

from splatar.cli.pipeline.logs import FAILURE_SUFFIX


def failure_notes(folder: Path) -> list[Path]:
    """Those in one subject's folder of results."""
    return sorted((folder / "logs").glob(f"*{FAILURE_SUFFIX}"))


def failure(folder: Path) -> str | None:
    return next((os.fsdecode(note.read_bytes()) for note in failure_notes(folder)), None)


class FailureWitness(logging.Filter):
    """Reads Snakemake's log, and writes the sentence for a job that could not: one that Slurm refused, say."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self._notes: dict[int, Path] = {}  # by job

    def filter(self, record: logging.LogRecord) -> bool:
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
                note.parent.mkdir(parents=True, exist_ok=True)
                parts = f"The {fields['rule_name']} job failed.", reason, where
                note.write_bytes(os.fsencode(" ".join(filter(None, parts))))
        return True
