# For `snakemake --sdm conda`. splatar.post-deploy.sh fills it from requirements.txt.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
