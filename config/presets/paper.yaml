# ExAvatar as published, for a GPU. docs/paper.md lists what differs. Add `stack: paper` for its estimators and SMPL-X.
frames:
  max_side: 4096
cameras:
  key_frames: 150
  max_side: 1920
field:
  kind: paper
  subdivisions: 2
loss:
  face: 0.8
  lpips: 0.2
scene:
  steps: 11250
  max_splats: 1000000
  max_side: 4096
  harmonics: 3
  sharpen_masks: false
  refine_cameras: false
train:
  # 30 seconds at 5 frames a second, 75 steps for each.
  max_frames: 150
  steps: 11250
caricature:
  steps: 4000
eval:
  fitting: descent
  steps: 400
  mask_steps: 0
  lpips: alex
