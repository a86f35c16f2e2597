"""The job of the `download` rule: `python -m splatar.cli.pipeline.download FUNCTION RECIPE LOG`."""

import sys
from inspect import signature
from pathlib import Path

from splatar.cli.pipeline.cache import cache_lock
from splatar.cli.pipeline.execute import load_function
from splatar.cli.pipeline.job import as_job
from splatar.cli.pipeline.stages import Stage
from splatar.settings.cache import cache_folder
from splatar.settings.load import gather, resolve


def download(function: str, recipe: Path, log: Path) -> None:
    """Call a function, by its dotted name, with the recipe's `settings`, or with the sections that it names."""
    module, _, name = function.rpartition(".")
    with as_job(Stage("download", "Fetch model weights, unless they are in the cache.", module, name), log):
        settings, fetch = resolve(gather(config=recipe)), load_function(module, name, threads=1)
        arguments = dict(settings, settings=settings)
        # Each subject has a job of its own, and rtmlib unpacks all its models in one folder.
        with cache_lock(cache_folder() / "downloads" / function):
            fetch(**{name: arguments[name] for name in signature(fetch).parameters})


if __name__ == "__main__":
    download(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
