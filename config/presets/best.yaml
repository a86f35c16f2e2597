# Every gain that time can buy.
frames:
  max_side: 2560
  max_count: 900
fit:
  steps: 10
avatar:
  spacing: 1.5
  max_splats: 400000
train:
  steps: 20000
  max_frames: 400
  alignments: 32
eval:
  steps: 20
