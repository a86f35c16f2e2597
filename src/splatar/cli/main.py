"""The `splatar` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from splatar.cli.animate import animate
from splatar.cli.doctor import doctor
from splatar.cli.export import export, view
from splatar.cli.messages import plain_errors
from splatar.cli.options import Config, Cores, Out, Overrides, Preset
from splatar.cli.pipeline.stages import STAGES
from splatar.cli.stage_commands import stage_command

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"splatar {version('splatar')}")
        raise Exit


@app.callback()
def splatar(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """Turn a short video of one person into an animatable 3D Gaussian avatar.

    Start with `splatar run VIDEO --preset preview`. The commands from `frames` on are its stages, to run alone.
    """


@app.command()
def run(
    context: Context,
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Videos, image folders, datasets, folders of those, or sheets."),
    ],
    out: Out = Path("results"),
    preset: Preset = None,
    config: Config = None,
    overrides: Overrides = None,
    cores: Cores = None,
    profile: Annotated[
        str, Option(metavar="NAME", help="Where the jobs run: local, gpu, slurm, or a folder with a Snakemake profile.")
    ] = "local",
    dry_run: Annotated[bool, Option("--dry-run", "-n", help="List the stages that would run.")] = False,
) -> None:
    """Make an avatar from each video.

    Only the stages that are out of date run. Arguments after `--` go to Snakemake.
    """
    from splatar.cli.launch import launch
    from splatar.cli.pipeline.plan import Plan
    from splatar.settings.load import gather

    plan = Plan.for_inputs(inputs, gather(preset, config, overrides or ()), out)
    raise Exit(launch(plan, cores=cores, profile=profile, dry_run=dry_run, snakemake_arguments=context.obj or ()))


@app.command()
def demo(
    out: Out = Path("results"),
    preset: Preset = None,
    config: Config = None,
    overrides: Overrides = None,
    cores: Cores = None,
    skirt: Annotated[bool, Option("--skirt", help="Dress the person in a skirt instead of trousers.")] = False,
    moving: Annotated[bool, Option("--moving", help="Film with a camera that moves.")] = False,
    multi_view: Annotated[bool, Option("--multi-view", help="Film with four calibrated cameras at once.")] = False,
) -> None:
    """Film a generated person, and make their avatar.

    The preset is preview unless you name another.
    """
    from splatar.cli.demo import demo_subject
    from splatar.cli.launch import launch
    from splatar.cli.pipeline.execute import available_cores
    from splatar.cli.pipeline.plan import Plan
    from splatar.settings.load import gather, resolve

    layer = {"preset": "preview"} | gather(preset, config, overrides or ())
    resolve(layer)  # A mistake should not wait for the video.
    subject = demo_subject(cores or available_cores(), skirt=skirt, moving=moving, multi_view=multi_view)
    raise Exit(launch(Plan([subject], layer, out), cores=cores))


@app.command(hidden=True)
def demo_video(
    cores: Annotated[int, Option()], skirt: bool = False, moving: bool = False, multi_view: bool = False
) -> None:
    from splatar.cli.demo import cache_video
    from splatar.cli.pipeline.processes import die_with_parent

    die_with_parent()
    cache_video(cores, skirt=skirt, moving=moving, multi_view=multi_view)


app.command()(animate)
app.command()(export)
app.command()(view)
app.command()(doctor)
for _stage in STAGES.values():
    app.command(_stage.name, help=_stage.summary)(stage_command(_stage))


def main() -> None:
    atexit.register(gc.freeze)  # Python's last collections would take up to two seconds, and free nothing that matters.
    arguments = sys.argv[1:]
    split = arguments.index("--") if arguments[:1] == ["run"] and "--" in arguments else len(arguments)
    with plain_errors():
        app(arguments[:split], prog_name="splatar", obj=arguments[split + 1 :])
