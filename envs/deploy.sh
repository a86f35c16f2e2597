#!/bin/bash
# Fill the active conda environment, which Snakemake has just made, and link the splatar package in $1 into it.
set -euo pipefail
python=$CONDA_PREFIX/bin/python
sh "$(dirname "$0")/install.sh" "$python"
ln -s "$1" "$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/splatar"
