// A camera that circles some of the mesh's vertices and keeps them in frame.

const LENS = 2; // the focal length, in image heights
const STEEPEST = 1.45; // radians
const ZOOMS = [0.3, 24];
const GLIDE = { centre: 0.18, extent: 0.35, hand: 0.06 }; // seconds in which two thirds of a change is made
const CLOSE_ENOUGH = 1e-4;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

export class Orbit {
  /** What the user asks for, and what is shown: yaw, pitch, the logarithm of the zoom, and a shift in metres. */
  #wanted = [0, 0, 0, 0, 0, 0];
  #hand = [0, 0, 0, 0, 0, 0];
  #centre = null;
  #extent = null;
  #distance = 1;

  /** Frame `view.vertices`, and never less than the half width and half height `view.extent`. */
  look(view) {
    this.view = view;
    this.#wanted.fill(0, 2);
  }

  reset() {
    this.#hand[0] -= 2 * Math.PI * Math.round(this.#hand[0] / (2 * Math.PI));
    this.#wanted.fill(0);
  }

  turn(yaw, pitch) {
    this.#wanted[0] += yaw;
    this.#wanted[1] = clamp(this.#wanted[1] + pitch, -STEEPEST, STEEPEST);
  }

  zoom(factor) {
    this.#wanted[2] = clamp(this.#wanted[2] + Math.log(factor), ...ZOOMS.map(Math.log));
  }

  /** Drag the picture right and down, in image heights. */
  pan(x, y) {
    const [right, down] = this.#axes();
    for (let k = 0; k < 3; k++) this.#wanted[3 + k] -= ((x * right[k] + y * down[k]) * this.#distance) / LENS;
  }

  /** Glide on for `seconds`. Returns whether there is further to go. */
  follow(positions, seconds) {
    const low = [Infinity, Infinity, Infinity], high = [-Infinity, -Infinity, -Infinity];
    for (const vertex of this.view.vertices) {
      for (let k = 0; k < 3; k++) {
        low[k] = Math.min(low[k], positions[3 * vertex + k]);
        high[k] = Math.max(high[k], positions[3 * vertex + k]);
      }
    }
    const centre = low.map((value, k) => (value + high[k]) / 2);
    const [x, y, z] = low.map((value, k) => (high[k] - value) / 2);
    const extent = [Math.max(x, z, this.view.extent[0]), Math.max(y, this.view.extent[1])];
    return [
      glide((this.#centre ??= centre), centre, seconds / GLIDE.centre),
      glide((this.#extent ??= extent), extent, seconds / GLIDE.extent),
      glide(this.#hand, this.#wanted, seconds / GLIDE.hand),
    ].includes(true);
  }

  /** In OpenCV's axes, as splatar.Camera. `viewmat` and `projection` are row-major and 3 by 4. */
  camera(width, height) {
    const [halfWidth, halfHeight] = this.#extent;
    const fitting = 2 * LENS * this.view.margin * Math.max(halfHeight, (halfWidth * height) / width);
    this.#distance = fitting / Math.exp(this.#hand[2]);
    const axes = this.#axes();
    const eye = this.#centre.map((value, k) => value + this.#hand[3 + k] - this.#distance * axes[2][k]);
    const [right, down, forward] = axes.map((axis) => [...axis, -dot(axis, eye)]);
    const focal = LENS * height;
    const projection = [
      ...right.map((value, k) => focal * value + (width / 2) * forward[k]),
      ...down.map((value, k) => focal * value + (height / 2) * forward[k]),
      ...forward,
    ];
    return { viewmat: [...right, ...down, ...forward], projection, eye, focal, width, height };
  }

  /** Right, down and forward. */
  #axes() {
    const [yaw, pitch] = this.#hand;
    const [sy, cy, sp, cp] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
    return [[cy, 0, -sy], [sy * sp, -cp, cy * sp], [-sy * cp, -sp, -cy * cp]];
  }
}

function glide(values, goals, progress) {
  const left = goals.map((goal, k) => (values[k] - goal) * Math.exp(-progress));
  const moving = left.some((gap) => Math.abs(gap) > CLOSE_ENOUGH);
  goals.forEach((goal, k) => (values[k] = moving ? goal + left[k] : goal));
  return moving;
}
