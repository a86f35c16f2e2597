# For `snakemake --sdm conda`. deploy.sh fills it from requirements.txt.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
