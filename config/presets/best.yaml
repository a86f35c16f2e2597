# Every gain that time can buy.
frames:
  max_side: 2560
  max_count: 900
avatar:
  spacing: 1.1
  max_splats: 500000
train:
  steps: 9000
  max_frames: 320
  alignments: 24
caricature:
  steps: 3600
cameras:
  key_frames: 100
  max_side: 1920
scene:
  steps: 10000
  max_splats: 600000
  max_side: 1920
  harmonics: 3
