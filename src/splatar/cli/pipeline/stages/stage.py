"""What a row of the table of stages holds, and the inputs that several rows share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

FRAMES = {"frames": "The folder that `frames` wrote."}
LANDMARKS = {"landmarks": "The folder that `landmarks` wrote."}
MASKS = {"masks": "The folder that `masks` wrote."}
PERCEPTION = FRAMES | LANDMARKS | MASKS
CAMERAS = {"cameras": "The file that `cameras` wrote."}
FIT = {"fit": "The folder that `fit` wrote."}
AVATAR = {"avatar": "The avatar that `train` wrote."}
MOTION = {"motion": "The motion that `train` wrote."}
TRAINED_CAMERAS = {"cameras": "The cameras that `train` wrote."}
HISTORY = {"history": "The curves that `train` wrote."}
EVALUATION = {"evaluation": "The folder that `evaluate` wrote."}
CARICATURE = {"caricature": "The folder that `caricature` wrote."}


@dataclass(frozen=True)
class Stage:
    """A library function. Each path, section and extra below is one of its keyword arguments."""

    name: str
    summary: str
    module: str
    function: str
    inputs: Mapping[str, str] = field(default_factory=dict)  # argument: help
    optional_inputs: Mapping[str, str] = field(default_factory=dict)  # passed only when they are given
    outputs: Mapping[str, str] = field(default_factory=dict)
    marker: str | None = None  # if the output is a folder, a file that is always in it
    beside: tuple[str, ...] = ()  # files that it may write next to its first output
    sections: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()  # of: body, threads, name, benchmarks
    libraries: tuple[str, ...] = ()  # those whose data decides the result

    def argument(self, section: str) -> str:
        """The keyword that takes a section: its name, or `NAME_settings` where a path or an extra has that name."""
        return f"{section}_settings" if section in (*self.inputs, *self.optional_inputs, *self.extras) else section
