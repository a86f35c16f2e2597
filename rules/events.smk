# What happens before the first job, and after the last.

import os
import sys
import tempfile
from pathlib import Path

from splatar.cli.messages import plain_errors, writing_to
from splatar.cli.pipeline.failures import INTERRUPTED, FailureWitness
from splatar.cli.pipeline.plan import REQUEST_VARIABLE
from splatar.cli.pipeline.processes import adopt_orphans, end_jobs
from splatar.cli.pipeline.scratch import sweep_scratch
from splatar.cli.pipeline.summary import summarise
from splatar.cli.pipeline.warm_up import warm_up

WITNESS = FailureWitness(PLAN.results)


def tidy_up():
    """After jobs were killed."""
    end_jobs()
    PLAN.tidy()
    sweep_scratch(Path(tempfile.gettempdir()))


def will_train_beside_an_idle_core():
    here = workflow.local_exec and workflow.cores > 1 and not GPUS and PYTHON == sys.executable
    return here and {"fit", "train"} <= {job.name for job in workflow.dag.needrun_jobs()}


def limit_gpus():
    """Start no more GPU jobs than this machine has GPUs. Only now is it known whether the jobs run here."""
    if GPUS and workflow.local_exec and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(GPUS))
        workflow.scheduler.global_resources["gpu"] = len(GPUS)  # register_resource leaves this copy as it was.


def summarise_the_rest():
    """A failed subject keeps the table's rule from running, but must not cost the others their table."""
    waiting = list(workflow.dag.needrun_jobs())
    if PLAN.failures() and not WITNESS.interrupted and any(job.name == "summary" for job in waiting):
        summarise(PLAN, unfinished={job.wildcards.subject for job in waiting if job.name == "evaluate"})


def show_outcome():
    if REQUEST_VARIABLE in os.environ:
        return  # `splatar run` says it, with the paths as the user wrote them.
    if WITNESS.interrupted:
        return logger.error(INTERRUPTED)
    finished, failed = PLAN.outcome()
    for line in finished:
        logger.info(f"Done. {line}")
    for line in failed:
        logger.error(f"Error: {line}")


onstart:
    with plain_errors(), writing_to(PLAN.results):
        PLAN.start()
    logger.addFilter(WITNESS)
    adopt_orphans()
    limit_gpus()
    if will_train_beside_an_idle_core():
        warm_up()


onsuccess:
    show_outcome()


onerror:
    tidy_up()
    summarise_the_rest()
    show_outcome()
