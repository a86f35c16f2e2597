#!/bin/sh
# Install the pinned packages with the Python named in $1.
set -eu
pins="$(dirname "$0")/requirements.txt"

# Torch comes with its dependencies, because they differ between its CPU and CUDA builds.
"$1" -m pip install --constraint "$pins" torch
# The rest come without, which leaves out MediaPipe's JAX and its OpenCV that needs a desktop.
"$1" -m pip install -qq --no-deps --requirement "$pins"
