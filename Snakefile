# A short video of one person becomes an animatable 3D Gaussian avatar.
# `snakemake --cores 2` turns every data/<subject>/ into results/<subject>/. See docs/workflow.md.

from importlib.util import find_spec

from snakemake.utils import min_version

if not find_spec("splatar"):
    raise SystemExit("Error: This Snakemake cannot import splatar; run `make setup`, then .venv/bin/snakemake.")

min_version("9.27")


include: "rules/common.smk"
include: "rules/recipe.smk"
include: "rules/frames.smk"
include: "rules/landmarks.smk"
include: "rules/cameras.smk"
include: "rules/masks.smk"
include: "rules/body.smk"
include: "rules/fit.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"
include: "rules/turntable.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        every_output(),
