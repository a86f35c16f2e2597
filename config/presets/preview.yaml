# A first look.
frames:
  max_side: 1280
  max_count: 240
fit:
  steps: 250
avatar:
  max_splats: 100000
train:
  steps: 3000
  max_frames: 120
eval:
  steps: 50
turntable:
  size: 720
  frame_count: 90
