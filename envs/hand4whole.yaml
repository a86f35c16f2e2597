# What Hand4Whole imports. splatar builds it in its cache when `regressors.body` is `hand4whole`.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch=2.*
  - torchvision
  - scipy
  - pip
  - pip:
      - opencv-python-headless>=4.10,<5
      - plyfile
