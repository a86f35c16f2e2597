"""`splatar doctor`: what this machine would run on, and what it lacks."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from typer import Exit

from splatar.cli.options import Config, Overrides, Preset
from splatar.errors import SplatarError

if TYPE_CHECKING:
    from splatar.settings.root import Settings

_LIBRARIES = "splatar", "torch", "triton", "numba", "numpy", "mediapipe", "anny", "snakemake"


def doctor(preset: Preset = None, config: Config = None, overrides: Overrides = None) -> None:
    """Show the device, the back end, versions and missing files.

    It exits with 1 if something would stop a run with these settings. On a GPU it also draws a test scene.
    """
    from splatar.settings.load import gather, resolve

    settings, healthy = resolve(gather(preset, config, overrides or ())), True
    for topic, lines in _TOPICS.items():
        try:
            for line in lines(settings):
                print(f"{topic:10}{line}", flush=True)
                topic = ""
        except (SplatarError, ImportError) as error:
            print(f"{topic:10}PROBLEM: {error}".replace("\n", "\n" + 10 * " "))
            healthy = False
    raise Exit(0 if healthy else 1)


def _versions(settings: "Settings") -> Iterator[str]:
    import platform
    from importlib import metadata

    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    for name in _LIBRARIES:
        try:
            yield f"{name} {metadata.version(name)}"
        except metadata.PackageNotFoundError:
            yield f"{name} is not installed"


def _ffmpeg(settings: "Settings") -> Iterator[str]:
    import subprocess

    import imageio_ffmpeg

    try:
        yield f"{imageio_ffmpeg.get_ffmpeg_version()} ({imageio_ffmpeg.get_ffmpeg_exe()})"
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        raise SplatarError(f"ffmpeg does not run: {error}") from error


def _machine(settings: "Settings") -> Iterator[str]:
    import psutil
    import torch

    from splatar.cli.pipeline.execute import available_cores
    from splatar.devices import gpu_obstacle

    memory = psutil.virtual_memory().total
    yield f"{available_cores()} CPU cores ({torch.backends.cpu.get_cpu_capability()}), {memory / 2**30:.0f} GiB"
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        card = torch.cuda.get_device_properties(index)
        size = f"{card.total_memory / 2**30:.0f} GiB"
        yield f"{card.name}, sm_{card.major}{card.minor}, {size}, CUDA {torch.version.cuda}"
    if obstacle := gpu_obstacle():
        yield f"no GPU to use: {obstacle}"


def _device(settings: "Settings") -> Iterator[str]:
    from splatar.devices import choose_device
    from splatar.render.gpu import checked_kernels
    from splatar.render.splats import default_backend

    device = choose_device(settings.device)
    yield f"{device} (the setting is {settings.device}), with the back end {default_backend(device)}"
    if device.type != "cpu":
        checked_kernels(device)
        yield "a test scene agrees with the reference"


def _files(settings: "Settings") -> Iterator[str]:
    from splatar.body.files import refuse_without
    from splatar.cli.pipeline.requirements import missing_files
    from splatar.settings.cache import cache_folder

    yield f"the cache is {cache_folder()}"
    refuse_without(missing_files(settings))
    yield "none is missing for these settings"
    if settings.stack != "paper":
        yield "`splatar doctor --set stack=paper` lists those of the paper's models"


_TOPICS: dict[str, Callable[["Settings"], Iterator[str]]] = {
    "versions": _versions,
    "ffmpeg": _ffmpeg,
    "machine": _machine,
    "device": _device,
    "files": _files,
}
