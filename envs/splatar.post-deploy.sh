#!/bin/bash
# Snakemake runs this in the new environment. rules/common.smk sets the two variables.
set -euo pipefail
sh "$SPLATAR_HOME/envs/install.sh" python
ln -s "$SPLATAR_PACKAGE" "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/splatar"
