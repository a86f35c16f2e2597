# What `stack: paper` selects. A preset or any other setting lies on top.
landmarks:
  estimator: dwpose
masks:
  estimator: sam
  sam_model: facebook/sam-vit-huge
body:
  model: smplx
regressors:
  body: hand4whole
  face: deca
