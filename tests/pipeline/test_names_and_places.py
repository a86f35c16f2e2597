"""Any name is only a name, and what one would share says nothing of where the video lay or was filmed."""

import base64
import gzip
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import imageio_ffmpeg
import pytest

NAME = '-Zoë\'s "take" {x} 100%d $(touch ran) <b>;&#'
PLACE = "+48.8577+002.2950/"
TINY = Path(__file__).parents[2] / ".ci" / "tiny.yaml"


def unpacked(path):
    data = path.read_bytes()
    if path.suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    if payload := re.search(rb'application/octet-stream">([^<]*)', data):
        return data + gzip.decompress(base64.b64decode(payload[1]))
    return gzip.decompress(data) if path.suffix == ".spz" else data


@pytest.mark.slow
def test_through_run_animate_and_export(samples, tmp_path):
    def splatar(*arguments):
        subprocess.run([sys.executable, "-m", "splatar", *map(str, arguments)], cwd=tmp_path, check=True)

    film = ["-i", samples / "clips/signing.mkv", "-map", "0:v", "-c", "copy"]
    tagged = ["-metadata", f"location={PLACE}", tmp_path / f"{NAME}.MOV"]
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *film, *tagged], check=True)
    splatar("run", f"./{NAME}.MOV", "--out=rés {a} 5%", "--preset=preview", f"--config={TINY}", "--cores=1")
    results = tmp_path / "rés {a} 5%" / NAME
    avatar, shared = results / "avatar.safetensors", tmp_path / "shared"
    splatar("animate", avatar, results, f"--out=shared/{NAME}.MP4", "--size=64", "--fps=1", "--cores=1")
    for suffix in (".spz", ".glb", ".html"):
        splatar(
            "export", avatar, f"--out=shared/{NAME}{suffix}", f"--motion={results / 'motion.npz'}", "--texture-size=128"
        )

    assert not list(tmp_path.rglob("ran"))
    assert "&lt;b&gt;" in (page := (results / "report.html").read_text()) and "<b>;" not in page
    outputs = [*shared.iterdir(), *(path for path in results.glob("[!.]*") if path.is_file())]
    assert len(outputs) >= 9
    for path in outputs:
        secrets = [tmp_path.name, PLACE[1:8], *([] if path.name == "report.html" else ["touch ran"])]
        assert not [secret for secret in secrets if secret.encode() in unpacked(path)], path.name
