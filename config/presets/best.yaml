# Every gain that time can buy.
frames:
  max_side: 2560
  max_count: 900
fit:
  steps: 10
avatar:
  spacing: 1.2
  max_splats: 500000
train:
  steps: 12000
  max_frames: 320
  alignments: 28
eval:
  steps: 20
caricature:
  steps: 5000
cameras:
  key_frames: 100
  max_side: 1920
scene:
  steps: 10000
  max_splats: 600000
  max_side: 1920
  harmonics: 3
