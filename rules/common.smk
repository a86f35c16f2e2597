# The plan, the folders and the shell that all rules share.

import atexit
import gc
import os
import sys

from snakemake.settings.types import DeploymentMethod

from splatar.cli.messages import plain_errors
from splatar.cli.pipeline.conda import environment_file
from splatar.cli.pipeline.gpus import local_gpus
from splatar.cli.pipeline.keeping import trust_atomic_writes
from splatar.cli.pipeline.plan import Plan
from splatar.settings.cache import CACHE_VARIABLE, cache_folder

with plain_errors():
    PLAN = Plan.for_snakefile(config)
    PLAN.link_folders()
    if workflow.is_main_process:
        PLAN.check()

if not PLAN.subjects:
    logger.warning("There is no video in data/<subject>/ yet; see data/README.md.")

SUBJECT = PLAN.results / "{subject}"
WORK = SUBJECT / "work"
LOGS = SUBJECT / "logs"
BENCHMARKS = SUBJECT / "benchmarks"

if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    with plain_errors():
        PYTHON, ENVIRONMENT = "python", str(environment_file())
else:
    PYTHON, ENVIRONMENT = sys.executable, os.path.join(workflow.basedir, "envs", "splatar.yaml")

os.environ[CACHE_VARIABLE] = str(cache_folder())
GPUS = [] if workflow.remote_exec else local_gpus()
JOB_FUNCTIONS = os.path.join(workflow.basedir, "workflow", "scripts", "job.sh")
shell.prefix("set -euo pipefail; source {JOB_FUNCTIONS:q} {PYTHON:q} {GPUS:q}; ")
trust_atomic_writes()
atexit.register(gc.freeze)  # as in splatar.cli.main
