// Dots on the floor and a soft shadow, on a 2D canvas behind the splats. They show that the avatar travels.

import { apply } from "rotations.js";

const SPACING = 0.2, REACH = 1.5; // metres
const SHADOW = 0.3; // metres: its radius, and the height at which a foot casts none

export function drawFloor(canvas, { projection, width, height, eye }, feet) {
  const context = canvas.getContext("2d");
  context.resetTransform();
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (!feet.length || eye[1] <= 0) return;
  const [scaleX, scaleY] = [canvas.width / width, canvas.height / height];
  const project = (x, z) => {
    const [u, v, depth] = apply(projection, [x, 0, z]);
    return [(scaleX * u) / depth, (scaleY * v) / depth, depth];
  };
  /** Fill a disc that lies on the floor. It is small enough to be drawn without perspective. */
  const disc = (x, z, radius, opacity) => {
    const [u, v, depth] = project(x, z);
    if (depth < 2 * radius + 0.1 || opacity <= 0) return;
    const [a, b] = project(x + 1e-3 * radius, z), [c, d] = project(x, z + 1e-3 * radius);
    context.setTransform(1e3 * (a - u), 1e3 * (b - v), 1e3 * (c - u), 1e3 * (d - v), u, v);
    context.globalAlpha = opacity;
    context.beginPath();
    context.arc(0, 0, 1, 0, 2 * Math.PI);
    context.fill();
  };

  const [middleX, , middleZ] = feet[0].map((value, k) => (value + feet[1][k]) / 2);
  const first = (middle) => SPACING * Math.ceil((middle - REACH) / SPACING);
  context.fillStyle = "#8a90a2";
  for (let x = first(middleX); x < middleX + REACH; x += SPACING) {
    for (let z = first(middleZ); z < middleZ + REACH; z += SPACING) {
      disc(x, z, 0.009, 0.7 * (1 - Math.hypot(x - middleX, z - middleZ) / REACH));
    }
  }
  const shade = context.createRadialGradient(0, 0, 0, 0, 0, 1);
  for (let k = 0; k <= 4; k++) shade.addColorStop(k / 4, `rgb(0 0 0 / ${(1 - k / 4) ** 2})`);
  context.fillStyle = shade;
  for (const [x, y, z] of feet) disc(x, z, SHADOW, 0.6 * Math.min(1, 1 - y / SHADOW));
}
