# A first look.
frames:
  max_side: 1280
  max_count: 200
fit:
  steps: 5
avatar:
  spacing: 2.0
  max_splats: 140000
train:
  steps: 2000
  max_frames: 90
  alignments: 9
eval:
  steps: 10
turntable:
  size: 720
  frame_count: 90
caricature:
  steps: 600
scene:
  enabled: false
