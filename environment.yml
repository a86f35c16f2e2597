# For conda users, in this checkout:
#     conda env create && conda activate splatar && make setup
# Conda supplies a Python that MediaPipe supports; `make setup` installs the pinned packages on top of it.
name: splatar
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - make
