// From a pose to the bones' maps and the morph targets' weights, as body/rig.py does it.
// A pose is one array: 55 axis-angle rotations, the pelvis's position, the expressions, then the blend shapes.

import { affine, compose, twistAngle } from "rotations.js";

export const JOINTS = 55;
const TRANSLATION = 3 * JOINTS;
const WEIGHTS = TRANSLATION + 3;

export const triple = (values, index) => values.subarray(3 * index, 3 * index + 3);

/** Twelve numbers for each bone: its map from the bind pose. */
export function boneMaps(rig, pose) {
  const maps = new Float32Array(12 * rig.parents.length);
  const world = [];
  rig.parents.forEach((parent, bone) => {
    const rotation = bone < JOINTS ? triple(pose, bone) : twistRotation(rig.twists[bone - JOINTS], pose);
    const local = affine(rotation, parent < 0 ? triple(pose, JOINTS) : triple(rig.offsets, bone));
    world.push(parent < 0 ? local : compose(world[parent], local));
    maps.set(compose(world[bone], rig.inverseBinds.subarray(12 * bone)), 12 * bone);
  });
  return maps;
}

function twistRotation({ joint, axis, share }, pose) {
  const angle = share * twistAngle(triple(pose, joint), axis);
  return axis.map((component) => angle * component);
}

/** For the expressions, the blend shapes and, if the body model has pose correctives, the pose's features. */
export function targetWeights(rig, pose) {
  const weights = Array.from(pose.subarray(WEIGHTS));
  const expressions = rig.jawToExpression.length / 3;
  rig.jawToExpression.forEach((perRadian, i) => {
    weights[i % expressions] += perRadian * pose[3 * rig.jaw + Math.floor(i / expressions)];
  });
  for (let first = 0; first < rig.restFeatures.length; first += 9) {
    const map = affine(triple(pose, 1 + first / 9), [0, 0, 0]);
    for (let k = 0; k < 9; k++) {
      weights.push(map[k + Math.floor(k / 3)] - (k % 4 === 0) - rig.restFeatures[first + k]);
    }
  }
  return weights;
}
