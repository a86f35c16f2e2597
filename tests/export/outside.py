"""Runs the readers in `readers/`. `npm install --ignore-scripts --no-package-lock` there installs them."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

READERS = Path(__file__).with_name("readers")


def node(script, *arguments):
    if not (shutil.which("node") and (READERS / "node_modules").exists()):
        pytest.skip(f"Node.js, or the packages of {READERS / 'package.json'}, are not installed")
    done = subprocess.run(["node", READERS / script, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def splat_transform(source, out):
    node("node_modules/@playcanvas/splat-transform/bin/cli.mjs", "--quiet", source, out)
    return out


def validator_messages(glb):
    return json.loads(node("validate.js", glb))


def in_three(glb, seconds=0):
    return json.loads(node("in_three.js", glb, seconds))


def gltf_of(glb):
    data = glb.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
