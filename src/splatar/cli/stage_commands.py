"""One command for each row of the table of stages."""

from collections.abc import Callable
from contextlib import nullcontext
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from splatar.cli.options import Config, Overrides, Preset
from splatar.cli.pipeline.stages import Stage

_EXTRAS: dict[str, tuple[Any, Any]] = {
    "body": (Annotated[Path | None, Option(help="A baked body model.  [default: the cached one]")], None),
    "name": (Annotated[str, Option(help="The subject's name, for the title.")], "avatar"),
    "benchmarks": (
        Annotated[list[Path] | None, Option("--benchmark", help="Snakemake's STAGE.tsv, for the timings. Repeatable.")],
        None,
    ),
}
_SETTINGS = {"preset": (Preset, None), "config": (Config, None), "overrides": (Overrides, None)}
_COMMON = {
    "threads": (Annotated[int | None, Option(min=1, metavar="N", help="CPU threads to use.  [default: all]")], None),
    "job_log": (Annotated[Path | None, Option(hidden=True)], None),  # for the rules
}


def stage_command(stage: Stage) -> Callable[..., None]:
    def command(**options: Any) -> None:
        from splatar.cli.pipeline.execute import available_cores, run_stage
        from splatar.cli.pipeline.inventory import take_inventory
        from splatar.cli.pipeline.job import as_job
        from splatar.settings.load import gather, resolve

        with as_job(stage, options["job_log"]) if options["job_log"] else nullcontext():
            settings = resolve(gather(options["preset"], options["config"], options["overrides"] or ()))
            run_stage(stage, options, settings, min(options["threads"] or available_cores(), available_cores()))
            if options["job_log"]:
                take_inventory(stage, options, options["job_log"])

    paths = {**stage.inputs, **stage.outputs}
    parameters: dict[str, tuple[Any, Any]] = {
        name: (Annotated[Path, Option(help=text)], Parameter.empty) for name, text in paths.items()
    }
    parameters |= {
        name: (Annotated[Path | None, Option(help=text)], None) for name, text in stage.optional_inputs.items()
    }
    parameters |= {name: _EXTRAS[name] for name in stage.extras if name in _EXTRAS} | _SETTINGS | _COMMON
    # Typer reads a command's options from its signature.
    command.__signature__ = Signature(  # type: ignore[attr-defined]
        [
            Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in parameters.items()
        ]
    )
    return command
