# A first look.
frames:
  max_side: 1280
  max_count: 240
fit:
  steps: 5
avatar:
  max_splats: 120000
train:
  steps: 2500
  max_frames: 120
eval:
  steps: 8
turntable:
  size: 720
  frame_count: 90
