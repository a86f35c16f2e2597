"""Commands as forks of one process that has Snakemake loaded, which saves half of each dry run's time."""

import multiprocessing
import os
import runpy
import sys
from subprocess import CompletedProcess
from tempfile import NamedTemporaryFile

_CONTEXT = multiprocessing.get_context("forkserver")
# Nothing of splatar's, so that a fork can import another copy of it.
_CONTEXT.set_forkserver_preload(["snakemake.cli", "smart_open", "pydantic.main", "typer.main", __name__])


def run_forked(module, *arguments, cwd, env):
    """Like `python -m MODULE ARGUMENTS`, with its output captured as text."""
    with NamedTemporaryFile("r") as out, NamedTemporaryFile("r") as err:
        job = module, [str(word) for word in arguments], cwd, dict(env), out.name, err.name
        process = _CONTEXT.Process(target=_become, args=job)
        process.start()
        process.join(timeout=200)
        process.kill()
        return CompletedProcess(arguments, process.exitcode, out.read(), err.read())


def _become(module, arguments, cwd, env, out, err):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    for descriptor, name in enumerate((out, err), 1):
        os.dup2(os.open(name, os.O_WRONLY), descriptor)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)
