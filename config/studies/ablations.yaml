# ExAvatar's ablations. `splatar run INPUT -- ablations` makes results/<subject>/studies/ablations/.
shared:
  loss.face: 0.8
  scene.enabled: false
variants:
  full: {}
  no-laplacian: {loss.laplacian: 0}
  no-face-loss: {loss.face: 0}
  no-offsets: {fit.offsets: false, field.joint_offsets: false}
  no-pose-conditioning: {field.pose_conditioning: false}
