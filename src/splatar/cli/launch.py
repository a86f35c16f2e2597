"""Driving the Snakefile from anywhere.

Snakemake runs in this process, so that killing `splatar run` leaves no scheduler behind.
"""

import gc
import io
import logging
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from splatar.cli.messages import complain, no_space, says_no_space, writing_to
from splatar.cli.pipeline.execute import available_cores
from splatar.cli.pipeline.failures import INTERRUPTED, is_interruption
from splatar.cli.pipeline.plan import REQUEST_VARIABLE, Plan
from splatar.cli.pipeline.scratch import scratch
from splatar.cli.pipeline.stages import STAGES
from splatar.cli.pipeline.subjects import SUMMARY_CSV
from splatar.errors import SplatarError
from splatar.formats.atomic import write_text
from splatar.settings.cache import CACHE_VARIABLE, cache_folder
from splatar.settings.home import workflow_home
from splatar.settings.layers import read_layer


class _Events(logging.Filter):
    """What Snakemake's log says that it ran, or would run."""

    def __init__(self) -> None:
        self.jobs: set[tuple[str | None, str]] = set()  # (subject wildcard, rule)
        self.worked = self.whole = self.interrupted = False

    def filter(self, record: logging.LogRecord) -> bool:
        fields = vars(record)
        if fields.get("event") == "job_info" and fields["rule_name"] not in ("all", "recipe"):
            self.jobs.add((fields["wildcards"].get("subject"), fields["rule_name"]))
        self.whole |= fields.get("event") == "run_info" and "all" in fields.get("stats", ())
        self.worked |= fields.get("event") in ("job_finished", "job_error")
        self.interrupted |= is_interruption(record)
        if str(record.msg).startswith("Will exit after finishing currently running jobs"):
            # Snakemake's answer to SIGTERM could take an hour. Dying at once is safe, and ends the stages too.
            os._exit(128 + signal.SIGTERM)
        return True


def _snakemake(arguments: list[str], source_cache: Path | None) -> tuple[int, _Events]:
    gc.set_threshold(100_000)  # Planning makes many objects, and frees few.
    from snakemake.cli import main
    from snakemake.logging import logger
    from snakemake.workflow import Workflow

    if source_cache:  # Its own is in the home folder, which may be read-only, and keeps what killed runs leave.
        Workflow.source_cache_path = source_cache
    events = _Events()
    logger.addFilter(events)
    try:
        main(arguments)
    except SystemExit as end:
        return int(bool(end.code)), events
    except KeyboardInterrupt:  # while it plans
        events.interrupted = True
    return 0, events


def _profile_folder(name: str) -> Path:
    ours = workflow_home() / "workflow" / "profiles"
    for folder in (ours / name, Path(name)):
        if (folder / "profile.yaml").is_file():
            return folder.absolute()
    names = ", ".join(sorted(path.parent.name for path in ours.glob("*/profile.yaml")))
    raise SplatarError(f"There is no profile {name!r}; choose {names}, or a folder with a profile.yaml.")


def _show_jobs(plan: Plan, jobs: set[tuple[str | None, str]]) -> None:
    rules = defaultdict(set)
    for key, rule in jobs:
        rules[key].add(rule)
    for key, subject in plan.subjects.items():
        names = [stage for stage in STAGES if stage in rules[key]] + sorted(rules[key] - {*STAGES, "download"})
        print(f"{subject.name}: {'would run ' + ', '.join(names) if names else 'up to date'}")
    if "summary" in rules[None]:
        print(f"{SUMMARY_CSV}: would run summary")


def launch(
    plan: Plan,
    *,
    cores: int | None,
    profile: str = "local",
    dry_run: bool = False,
    snakemake_arguments: Sequence[str] = (),
) -> int:
    """Bring the plan's subjects up to date, say what became of them, and return the exit status."""
    home, chatter, options = workflow_home(), io.StringIO(), _profile_folder(profile)
    elsewhere = read_layer(options / "profile.yaml").get("executor", "local") != "local"
    # Jobs on other machines show no progress here, so Snakemake's account of them is shown.
    talkative = bool(snakemake_arguments) or (elsewhere and not dry_run)
    cores = cores or (None if elsewhere else available_cores())
    plan.check()
    os.environ[CACHE_VARIABLE] = str(cache_folder())  # The stages run in another directory.
    if snakemake_arguments or profile != "local":  # Either may ask for conda, and Snakemake makes this folder at once.
        os.environ.setdefault("SNAKEMAKE_CONDA_PREFIX", str(cache_folder() / "conda"))  # for all results folders
    with ExitStack() as stack:
        temporary = stack.enter_context(scratch())
        stack.enter_context(writing_to(plan.results))
        if not dry_run:
            plan.start()
        folder = plan.results.absolute() if plan.results.is_dir() else Path(stack.enter_context(TemporaryDirectory()))
        # In the results, where jobs on other machines can read it; a dry run may look on while a real one works.
        request = (
            Path(stack.enter_context(NamedTemporaryFile()).name) if dry_run else folder / ".snakemake/request.json"
        )
        write_text(request, plan.request())
        os.environ[REQUEST_VARIABLE] = str(request)
        if not talkative:
            stack.enter_context(redirect_stderr(chatter))
            stack.enter_context(redirect_stdout(chatter))
        status, events = _snakemake(
            [
                f"--snakefile={home / 'Snakefile'}",
                f"--workflow-profile={options}",
                f"--directory={folder}",
                *([f"--cores={cores}"] if cores else []),
                *(["--dry-run"] if dry_run else []),
                *snakemake_arguments,
            ],
            None if elsewhere else temporary,
        )
    if status and events.jobs and not (talkative or dry_run):
        print(file=sys.stderr)  # A killed stage leaves its progress bar without a line break.
    if events.interrupted:
        print(INTERRUPTED, file=sys.stderr)
        return 128 + signal.SIGINT
    if snakemake_arguments and not events.worked:
        pass  # Snakemake has spoken for itself.
    elif status and (dry_run or not plan.failures()):
        if says_no_space(chatter.getvalue()):
            raise SplatarError(no_space())
        print(chatter.getvalue(), end="", file=sys.stderr)  # No stage is to blame.
    elif dry_run:
        _show_jobs(plan, events.jobs)
    else:
        finished, failed = plan.outcome()
        for line in finished if events.whole or not snakemake_arguments else []:  # not after --until, say
            print(f"{'Done' if events.jobs else 'Up to date'}. {line}", flush=True)
        for line in failed:
            complain(line)
    return status
