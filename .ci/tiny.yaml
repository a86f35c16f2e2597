# Just enough for every stage to do real work.
frames: {max_side: 480, max_count: 24}
fit: {steps: 4}
avatar: {max_splats: 40000}
train: {steps: 60}
eval: {steps: 3}
turntable: {size: 128, frame_count: 6}
scene:
  steps: 40
  max_splats: 5000
