"""Where a rig's files lie. Nothing is opened, so planning stays quick."""

from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted

CALIBRATION_FILE = "calibration.json"

_SERIAL = "cam_" + "[0-9]" * 9
# In a sequence's folder: the second release's videos, the first's, and the pictures of the first's paper.
NERSEMBLE_VIDEOS = (f"images/{_SERIAL}.mp4", f"{_SERIAL}.mp4")
NERSEMBLE_PICTURES = f"frame_*/images-2x*/{_SERIAL}.png"
_NERSEMBLE_READ = (*NERSEMBLE_VIDEOS, NERSEMBLE_PICTURES, f"frame_*/alpha_map*/{_SERIAL}.png")


@dataclass(frozen=True)
class NeRSembleFolder:
    """A participant's folder, or that of one of their sequences. Paths start with the folder as it was named."""

    participant: Path
    sequences: list[Path]

    @staticmethod
    def at(source: Path) -> "NeRSembleFolder | None":
        if _is_sequence(source):
            above = source / ".."
            return NeRSembleFolder(above / ".." if above.resolve().name == "sequences" else above, [source])
        sequences = natsorted(filter(_is_sequence, [*source.glob("sequences/*/"), *source.glob("*/")]))
        # With their glasses on, the person would be another avatar.
        sequences = [sequence for sequence in sequences if sequence.name != "GLASSES"] or sequences
        return NeRSembleFolder(source, sequences) if sequences else None

    def camera_params(self) -> list[Path]:
        """The places where the releases keep it."""
        folders = self.participant / "calibration", self.participant, self._beside("camera_params")
        return [folder / "camera_params.json" for folder in folders]

    def color_calibration(self) -> Path:
        return self.participant / "calibration" / "color_calibration.json"

    def color_corrections(self, sequence: Path) -> list[Path]:
        """The first release's, by the cameras' serial numbers."""
        annotated = self.participant / "annotations" / sequence.resolve().name / "color_correction"
        return [*self._beside("color_correction").glob("*.npy"), *annotated.glob("*.npy")]

    def backgrounds(self) -> list[Path]:
        return [
            path for inner in ("sequences/", "") for path in self.participant.glob(f"{inner}BACKGROUND/image_*.jpg")
        ]

    def files(self) -> list[Path]:
        """Those that are read, if they exist."""
        files = [*self.camera_params(), self.color_calibration(), *self.backgrounds()]
        for sequence in self.sequences:
            files += [
                *self.color_corrections(sequence),
                *(one for some in _NERSEMBLE_READ for one in sequence.glob(some)),
            ]
        return files

    def _beside(self, name: str) -> Path:
        return self.participant / ".." / name / self.participant.resolve().name


def _is_sequence(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in (*NERSEMBLE_VIDEOS, NERSEMBLE_PICTURES))
