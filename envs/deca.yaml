# What DECA's encoder imports. splatar builds it in its cache when `regressors.face` is `deca`.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch=2.*
  - torchvision
  - pyyaml
  - pip
  - pip:
      - yacs==0.1.8
