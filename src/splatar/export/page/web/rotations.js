// Rotations as axis-angle [x, y, z], quaternions [x, y, z, w] and row-major 3 by 4 affine maps.

export function toQuaternion([x, y, z]) {
  const angle = Math.hypot(x, y, z) || 1e-12;
  const scale = Math.sin(angle / 2) / angle;
  return [scale * x, scale * y, scale * z, Math.cos(angle / 2)];
}

/** Part of the way from one axis-angle rotation to another, the short way round. */
export function blendRotations(from, to, share) {
  const a = toQuaternion(from);
  const b = toQuaternion(to);
  const side = a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] < 0 ? -1 : 1;
  const [x, y, z, w] = a.map((value, k) => (1 - share) * value + share * side * b[k]);
  const sine = Math.hypot(x, y, z) || 1e-12;
  const scale = (2 * Math.atan(sine / w)) / sine;
  return [scale * x, scale * y, scale * z];
}

/** The angle by which a rotation turns about a unit axis, its swing aside. */
export function twistAngle(rotation, axis) {
  const [x, y, z, w] = toQuaternion(rotation);
  return 2 * Math.atan2(x * axis[0] + y * axis[1] + z * axis[2], w);
}

/** Turn, then move. */
export function affine(rotation, [tx, ty, tz]) {
  const [x, y, z, w] = toQuaternion(rotation);
  return [
    1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), tx,
    2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), ty,
    2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), tz,
  ];
}

export function apply(map, [x, y, z]) {
  return [0, 4, 8].map((row) => map[row] * x + map[row + 1] * y + map[row + 2] * z + map[row + 3]);
}

/** The map that applies `b`, then `a`. */
export function compose(a, b) {
  const result = new Array(12);
  for (let row = 0; row < 12; row += 4) {
    for (let k = 0; k < 4; k++) result[row + k] = a[row] * b[k] + a[row + 1] * b[4 + k] + a[row + 2] * b[8 + k];
    result[row + 3] += a[row + 3];
  }
  return result;
}
