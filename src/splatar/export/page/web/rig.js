// From a pose to the bones' maps and the morph targets' weights, as body/rig.py does it.
// A pose is one array: 55 axis-angle rotations, the pelvis's position, the expressions, then the blend shapes.

import { affine, apply, compose, twistAngle } from "rotations.js";

export const JOINTS = 55;
const TRANSLATION = 3 * JOINTS;
const WEIGHTS = TRANSLATION + 3;

export const triple = (values, index) => values.subarray(3 * index, 3 * index + 3);

/** Twelve numbers for each bone: its map from the bind pose. */
export function boneMaps(rig, pose) {
  const maps = new Float32Array(12 * rig.parents.length);
  const fromBinds = [], world = [];
  const joints = shapedJoints(rig, pose.subarray(WEIGHTS));
  rig.parents.forEach((parent, bone) => {
    const rotation = bone < JOINTS ? triple(pose, bone) : twistRotation(rig.twists[bone - JOINTS], pose);
    const fromBind = aboutJoint(rig.bindToZero.subarray(9 * bone), triple(joints, bone));
    const place = parent < 0 ? triple(pose, JOINTS) : apply(fromBinds[parent], triple(joints, bone));
    const local = affine(rotation, place);
    fromBinds.push(fromBind);
    world.push(parent < 0 ? local : compose(world[parent], local));
    maps.set(compose(world[bone], fromBind), 12 * bone);
  });
  return maps;
}

/** Some joints move with the expressions and the blend shapes. */
function shapedJoints({ joints, jointMoves }, weights) {
  const shaped = joints.slice();
  weights.forEach((weight, row) => {
    if (weight) for (let i = 0; i < shaped.length; i++) shaped[i] += weight * jointMoves[row * shaped.length + i];
  });
  return shaped;
}

/** The map that takes a joint to the origin, then turns by a row-major 3 by 3 matrix. */
function aboutJoint(turn, [x, y, z]) {
  return [0, 1, 2].flatMap((row) => {
    const [a, b, c] = triple(turn, row);
    return [a, b, c, -(a * x + b * y + c * z)];
  });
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
