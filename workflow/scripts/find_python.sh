#!/bin/sh
# Print a Python that MediaPipe 0.10.14 has wheels for: the one named in $1, or else the first that is installed.

usable() {
    "$1" -c 'import sys, ensurepip, venv
assert (3, 11) <= sys.version_info[:2] <= (3, 12)
print(sys.executable)' 2>/dev/null
}

if [ -n "${1:-}" ]; then
    usable "$1" && exit
else
    for candidate in python3 python3.11 python3.12 python \
        "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[12]*/bin/python \
        "${XDG_DATA_HOME:-$HOME/.local/share}"/uv/python/cpython-3.1[12]*/bin/python3; do
        usable "$candidate" && exit
    done
fi

echo "splatar needs Python 3.11 or 3.12 with its venv module: install one (apt install python3.11-venv," \
    "brew install python@3.12 or uv python install 3.12), or name yours with 'make PYTHON=/path/to/python'." >&2
exit 1
