// The motions, the clock, and the bar that controls them.

import { JOINTS, triple } from "rig.js";
import { blendRotations } from "rotations.js";

const byId = (id) => document.getElementById(id);

function clock(seconds) {
  const tenths = Math.floor(10 * seconds + 1e-6);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export class Player {
  constructor({ rest, shapeCount, motions, opening }, autoplay, changed) {
    this.width = rest.length + shapeCount;
    const still = Float32Array.from({ length: this.width }, (_, index) => rest[index] ?? 0);
    this.motions = [...motions, { name: "rest pose", fps: 1, poses: still }];
    this.parts = { menu: byId("motion"), button: byId("play"), bar: byId("scrub"), time: byId("time") };
    const { menu, button, bar } = this.parts;
    menu.append(...this.motions.map(({ name }) => new Option(name)));
    menu.selectedIndex = opening.motion;

    const on = (target, type, handle) =>
      target.addEventListener(type, (event) => {
        handle(event);
        changed();
      });
    on(menu, "change", () => this.#start(true, 0));
    on(button, "click", () => this.#play(!this.playing));
    on(byId("splats"), "keydown", ({ key }) => key === " " && this.#play(!this.playing));
    on(bar, "input", () => {
      this.#play(false);
      this.#seek(bar.valueAsNumber);
    });
    this.#start(autoplay && opening.pausedAt === null, opening.pausedAt ?? 0);
  }

  advance(seconds) {
    if (this.playing) this.#seek((this.frame + seconds * this.motion.fps) % (this.last + 1));
  }

  /** Fill `pose` with the motion's, between its two nearest frames. */
  sample(pose) {
    const first = Math.min(Math.floor(this.frame), this.last), share = this.frame - first;
    const row = (frame) => this.motion.poses.subarray(Math.min(frame, this.last) * this.width);
    const a = row(first), b = row(first + 1);
    for (let i = 3 * JOINTS; i < this.width; i++) pose[i] = a[i] + share * (b[i] - a[i]);
    for (let joint = 0; joint < JOINTS; joint++) {
      pose.set(blendRotations(triple(a, joint), triple(b, joint), share), 3 * joint);
    }
  }

  #start(playing, seconds) {
    const { menu, button, bar } = this.parts;
    this.motion = this.motions[menu.selectedIndex];
    this.last = bar.max = this.motion.poses.length / this.width - 1;
    button.disabled = bar.disabled = this.last === 0;
    this.#play(playing);
    this.#seek(seconds * this.motion.fps);
  }

  #play(playing) {
    this.playing = playing && this.last > 0;
    this.parts.button.ariaLabel = this.playing ? "Pause" : "Play";
    this.parts.button.classList.toggle("playing", this.playing);
  }

  #seek(frame) {
    const { bar, time } = this.parts;
    this.frame = bar.value = frame;
    bar.style.setProperty("--to", `${(100 * frame) / Math.max(this.last, 1)}%`);
    time.textContent = clock(frame / this.motion.fps);
  }
}
