"""What can be exported. The command line checks this before it loads anything heavy."""

from pathlib import Path

from splatar.errors import SplatarError

FORMATS = (".ply", ".spz", ".glb", ".html")
DEGREE = MAX_DEGREE = 2  # of the spherical harmonics of still splats
TEXTURE_SIZE, TEXTURE_SIZES = 2048, range(128, 8193)


def export_format(out: Path, *, splats: bool = False, motion_count: int = 0, frame: int | None = None) -> str:
    """One of `FORMATS`, if the options suit it."""
    kind = out.suffix.lower()
    if kind not in FORMATS:
        raise SplatarError(f"Cannot export to {out}: its name must end in {', '.join(FORMATS[:-1])} or {FORMATS[-1]}.")
    if out.is_dir():
        raise SplatarError(f"Cannot export to {out}, which is a folder.")
    if splats and kind != ".glb":
        raise SplatarError(f"Only a .glb file has a choice between a mesh and splats; {out} holds splats anyway.")
    if motion_count > 1 and (splats or kind in (".ply", ".spz")):
        raise SplatarError(f"{out} holds one pose, so it takes one motion and a frame of it.")
    if frame is not None and not motion_count:
        raise SplatarError(f"Frame {frame} of what? Name a motion too.")
    return kind
