# What Hand4Whole imports. splatar builds it in its cache when `regressors.body` is `hand4whole`.
channels:
  - conda-forge
dependencies:
  - python=3.10 # The newest Python and NumPy that chumpy runs on; it reads SMPL's files.
  - numpy=1.23
  - chumpy=0.70
  - pytorch=2.5
  - torchvision=0.20
  - plyfile
  - scipy
  - pip
  - pip:
      - opencv-python-headless==4.10.0.84
