// Chooses the resolution. A still picture gets all of the screen's; a moving one as much as keeps it smooth.

const DENSEST = 2; // pixels of the canvas along one of CSS
const LOWEST = 0.5; // of that
const SLOW = 0.022, SMOOTH = 0.018; // seconds a frame
const BATCH = 15; // frames that are judged together

export class Pace {
  #share = 1;
  #times = [];
  #smoothBatches = 0;
  #patience = 4; // smooth batches before it tries a sharper picture; doubled each time, so that it does not flicker

  density(moving) {
    return Math.min(devicePixelRatio, DENSEST) * (moving ? this.#share : 1);
  }

  /** Note the time between two frames of a movement. */
  record(seconds) {
    if (this.#times.push(seconds) < BATCH) return;
    const usual = this.#times.splice(0).sort((a, b) => a - b)[BATCH >> 1];
    this.#smoothBatches = usual < SMOOTH ? this.#smoothBatches + 1 : 0;
    if (usual > SLOW) this.#share = Math.max(LOWEST, 0.8 * this.#share);
    else if (this.#share < 1 && this.#smoothBatches >= this.#patience) {
      this.#share = Math.min(1, this.#share / 0.8);
      this.#patience *= 2;
    }
  }
}
