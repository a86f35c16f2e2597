"""Time each export of an avatar, and score it against splatar's own render.

    python -m benchmarks.export AVATAR FOLDER

It needs what tests/export needs: Chromium, and the readers' packages.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import torch

from splatar import Avatar, export_avatar
from splatar.formats.ply import read_ply
from splatar.geometry.cameras import look_at
from splatar.render import rasterize
from splatar.scene.harmonics import colors_from
from tests.export.browser import Visit, chromium
from tests.export.mannequin import kick, psnr
from tests.export.outside import splat_transform

_FILES = {
    "avatar.ply": {},
    "plain.ply": {"degree": 0},
    "avatar.spz": {},
    "avatar.glb": {},
    "splats.glb": {"splats": True},
    "avatar.html": {},
}
# All that the page does on the CPU in a frame, but for handing it to WebGL. The least of many runs, in milliseconds.
_FRAME = """
    const camera = viewer.orbit.camera(1000, 1000), times = [];
    for (let run = 0; run < 60; run++) {
        const start = performance.now();
        viewer.poseMesh(); viewer.mesh.view(camera); viewer.splats.sorted(viewer.mesh.depthRows);
        times.push(performance.now() - start);
    }
    return Math.min(...times);
"""


def time_exports(avatar: Avatar, folder: Path) -> None:
    export_avatar(avatar, folder / "avatar.glb", texture_size=128)  # loads the kernels
    for name, options in _FILES.items():
        wall, cpu = time.perf_counter(), time.process_time()
        export_avatar(avatar, folder / name, **options)
        seconds = f"{time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU"
        print(f"{name}: {(folder / name).stat().st_size / 1e6:.1f} MB in {seconds}")


def score_stills(avatar: Avatar, folder: Path) -> None:
    """As splat-transform decodes them, from the front, the side and behind."""
    pose = avatar.pose()
    front, centre = avatar.camera(pose, 1024, 1024), pose.translation
    eyes = (front.position - centre).norm() * torch.tensor([[0, 0, 1], [0.97, 0.2, 0.1], [-0.5, 0.1, -0.85]])
    cameras = [replace(front, viewmat=look_at(centre + eye, centre)) for eye in eyes]
    for name in ("avatar.ply", "plain.ply", "avatar.spz"):
        (folder / "decoded.ply").unlink(missing_ok=True)
        splats = read_ply(splat_transform(folder / name, folder / "decoded.ply"))
        for antialias in (True, False):
            scores = []
            for camera in cameras:
                colors = colors_from(camera.position, splats.means, splats.harmonics)
                shapes, view = (splats.means, splats.quats, splats.scales), (camera.viewmat, camera.K, 1024, 1024)
                image, _ = rasterize(*shapes, splats.opacities, colors, *view, antialias=antialias)
                wanted, alpha = avatar.render(pose, camera)
                scores.append(psnr(image, wanted, alpha > 0.01))
            print(f"{name}, antialias {antialias}: {sum(scores) / len(scores):.1f} dB")


def score_page(avatar: Avatar, folder: Path) -> None:
    motion = kick(avatar)
    export_avatar(avatar, folder / "kick.html", motions={"kick": motion})
    with chromium() as browser:
        visit = Visit(browser, folder / "kick.html", (1200, 900))
        for label, frame, tab in ("at rest", 0, "Body"), ("kicking", -1, "Body"), ("its face", -1, "Face"):
            visit.settle()
            visit.seek(int(motion.frames[frame] - motion.frames[0]))
            visit.open_tab(tab)
            if tab == "Face":
                visit.run("viewer.orbit.turn(Math.PI, 0); viewer.request()")
            image, _, camera = visit.picture()
            wanted, alpha = avatar.render(motion.poses[frame], camera)
            print(f"the page, {label}: {psnr(image, wanted, alpha > 0.01):.1f} dB")
        print(f"the page's CPU time for a frame: {visit.run(_FRAME):.1f} ms")


if __name__ == "__main__":
    model, out = Avatar.load(sys.argv[1]), Path(sys.argv[2])
    print(f"{len(model.rows):,} splats")
    time_exports(model, out)
    score_stills(model, out)
    score_page(model.without_pose_conditioning(), out)
