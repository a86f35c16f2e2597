"""`splatar export` and `splatar view`."""

import hashlib
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from splatar.cli.animate import Face, Up
from splatar.cli.caricature_options import Caricature, Regions, Shapes, export_weights
from splatar.cli.options import Config, Overrides
from splatar.errors import SplatarError
from splatar.export.choices import DEGREE, MAX_DEGREE, TEXTURE_SIZE, TEXTURE_SIZES, export_format

Motions = Annotated[
    list[str] | None,
    Option("--motion", metavar="MOTION", help="A motion file, a video, a built-in name or own. Repeatable."),
]


def export(
    avatar: Annotated[Path, Argument(metavar="AVATAR", help="An avatar.safetensors.")],
    out: Annotated[Path, Option(metavar="FILE", help="Its ending chooses the format: .ply, .spz, .glb or .html.")],
    motions: Motions = None,
    face: Face = None,
    up: Up = None,
    frame: Annotated[int | None, Option(metavar="N", help="Stand in this frame of the first motion.")] = None,
    caricature: Caricature = None,
    regions: Regions = None,
    shapes: Shapes = None,
    name: Annotated[str, Option(metavar="TEXT", help="The page's title, and the character's name.")] = "Avatar",
    splats: Annotated[bool, Option("--splats", help="For .glb: still splats in place of the mesh.")] = False,
    degree: Annotated[
        int, Option(min=0, max=MAX_DEGREE, metavar="N", help="Of the harmonics of still splats; 0 is smallest.")
    ] = DEGREE,
    texture_size: Annotated[
        int, Option(min=TEXTURE_SIZES[0], max=TEXTURE_SIZES[-1], metavar="N", help="For .glb: texels a side.")
    ] = TEXTURE_SIZE,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Write an avatar for other programs.

    A .ply or .spz holds splats in one pose, a .glb a skinned and textured mesh, and an .html a page that plays the
    avatar offline. A mesh and a page carry the motions that you name. The settings say how a video is tracked.
    """
    sources = motions or []
    if (face or up) and not sources:
        raise SplatarError("--face and --up change a motion; name one with --motion.")
    export_format(out, splats=splats, motion_count=len(sources), frame=frame)

    from splatar.cli.pipeline.execute import available_cores, load_function

    export_avatar = load_function("splatar.export.files", "export_avatar", available_cores())
    from splatar.avatar.model import Avatar
    from splatar.cli.driving import load_motion
    from splatar.settings.load import gather

    model = Avatar.load(avatar)
    weights = export_weights(shapes, caricature, regions, list(model.blend_shapes))
    settings = gather(None, config, overrides or ())
    loaded = {
        title: load_motion(avatar if "own" in (source, face) else model, source, face=face, up=up, settings=settings)
        for title, source in zip(_titles(sources), sources, strict=True)
    }
    export_avatar(
        model,
        out,
        motions=loaded,
        frame=frame,
        shapes=weights,
        name=name,
        splats=splats,
        degree=degree,
        texture_size=texture_size,
    )
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")


def view(
    avatar: Annotated[Path, Argument(metavar="AVATAR", help="An avatar.safetensors, or an exported page.")],
    motions: Motions = None,
    caricature: Caricature = None,
    regions: Regions = None,
    shapes: Shapes = None,
) -> None:
    """Open an avatar in the web browser.

    The page is written to splatar's cache. To keep or share one, use `splatar export AVATAR --out FILE.html`.
    """
    if avatar.suffix.lower() != ".html":
        # One page for each avatar, which the next look replaces.
        from splatar.cli.pipeline.cache import cache_folder

        page = cache_folder() / "pages" / f"{hashlib.sha256(bytes(avatar.resolve())).hexdigest()[:16]}.html"
        export(avatar, page, motions, caricature=caricature, regions=regions, shapes=shapes)
    elif motions or caricature or regions or shapes:
        raise SplatarError(f"{avatar} is a finished page; motions and shapes need the avatar.safetensors.")
    elif not (page := avatar).is_file():
        raise SplatarError(f"{avatar} does not exist.")
    if not webbrowser.open(page.resolve().as_uri()):
        print(f"No web browser was found here; open {page} in one.")


def _titles(sources: list[str]) -> list[str]:
    """A different name for each motion, which says nothing of where its file lay."""
    titles: list[str] = []
    for source in sources:
        title, number = (stem := Path(source).stem or "motion"), 1
        while title in titles:
            title = f"{stem} {(number := number + 1)}"
        titles.append(title)
    return titles
