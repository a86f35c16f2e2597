# What DECA's encoder imports. splatar builds it in its cache when `regressors.face` is `deca`.
channels:
  - conda-forge
dependencies:
  - python=3.10
  - numpy=1.23
  - pytorch=2.5
  - torchvision=0.20
  - yacs=0.1.8
  - pip
  - pip:
      - opencv-python-headless==4.10.0.84
