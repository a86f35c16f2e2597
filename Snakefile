# A short video of one person becomes an animatable 3D Gaussian avatar.
# `snakemake --cores 2` turns every data/<subject>/ into results/<subject>/. See docs/workflow.md.

from importlib.util import find_spec
from pathlib import Path

from snakemake.utils import min_version

if not find_spec("splatar"):
    raise SystemExit("Error: This Snakemake cannot import splatar; run `make setup`, then .venv/bin/snakemake.")

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "rules/common.smk"
include: "rules/helpers.smk"
include: "rules/variants.smk"


for path in sorted(Path(workflow.basedir, "rules").glob("*.smk")):
    if path.stem not in ("common", "helpers", "variants", "studies"):

        include: path


# Last, since it repeats other rules.
include: "rules/studies.smk"


rule all:
    default_target: True
    input:
        every_output,
