// The splats' own numbers, and their order from back to front.

const BUCKETS = 1 << 16; // over the depth of the body alone, so each is under 0.04 mm deep

export const SPLAT_FLOATS = 20;

export class Splats {
  constructor(data, { NEAR, BACK_FACE }) {
    this.count = data.opacities.length;
    this.near = NEAR;
    this.backFace = BACK_FACE;
    this.corners = data.corners;
    this.runs = runStarts(data.corners);
    this.barycentric = data.barycentric;
    const inMetres = (offsets) => offsets.map((offset, i) => offset * 2 ** data.logSizes[Math.floor(i / 3)]);
    this.offsets = inMetres(data.offsets);
    this.order = new Uint32Array(this.count);
    this.shown = new Uint32Array(this.count);
    this.depths = new Float32Array(this.count);
    this.buckets = new Uint16Array(this.count);
    this.starts = new Uint32Array(BUCKETS + 1);
    this.records = this.#records(data);
    // What the caricature adds to the offsets and the records, at its full strength.
    this.moves = data.retouch && inMetres(data.retouch.offsets);
    this.changes = data.retouch && ownNumbers(data.retouch, this.moves);
  }

  /** Five vec4 for each splat, as project.glsl reads them. */
  #records(data) {
    const { corners, barycentric, logSizes } = data, records = ownNumbers(data, this.offsets);
    for (let splat = 0, row = 0; splat < this.count; splat++, row += SPLAT_FLOATS) {
      for (let k = 0; k < 3; k++) records[row + k] = corners[3 * splat + k];
      records[row + 3] = barycentric[2 * splat];
      records[row + 7] = barycentric[2 * splat + 1];
      records[row + 11] = 2 ** logSizes[splat];
    }
    return records;
  }

  /** The indices of the splats that face the camera, the furthest first. `rows` are the mesh's `depthRows`. */
  sorted(rows, strength) {
    const { runs, corners, barycentric, offsets, moves, shown, depths, near, backFace } = this;
    let count = 0, nearest = Infinity, furthest = 0;
    for (let run = 0; run < runs.length - 1; run++) {
      const first = runs[run], end = runs[run + 1];
      const a = 5 * corners[3 * first], b = 5 * corners[3 * first + 1], c = 5 * corners[3 * first + 2];
      const facing = rows[a + 4], facingB = rows[b + 4] - facing, facingC = rows[c + 4] - facing;
      if (facing <= backFace && facing + facingB <= backFace && facing + facingC <= backFace) continue;
      // Offsets are small, so the nearest corner's deformation orders them well enough.
      const x = rows[a], y = rows[a + 1], z = rows[a + 2];
      const base = rows[a + 3], baseB = rows[b + 3] - base, baseC = rows[c + 3] - base;
      for (let splat = first; splat < end; splat++) {
        const v = barycentric[2 * splat], w = barycentric[2 * splat + 1], i = 3 * splat;
        let depth = base + v * baseB + w * baseC + x * offsets[i] + y * offsets[i + 1] + z * offsets[i + 2];
        if (strength) depth += strength * (x * moves[i] + y * moves[i + 1] + z * moves[i + 2]);
        if (!(depth >= near && facing + v * facingB + w * facingC > backFace)) continue;
        if (depth < nearest) nearest = depth;
        if (depth > furthest) furthest = depth;
        shown[count] = splat;
        depths[count++] = depth;
      }
    }
    return this.#countingSort(count, furthest, (BUCKETS - 2) / Math.max(furthest - nearest, 0.1));
  }

  #countingSort(count, furthest, perMetre) {
    const { shown, depths, buckets, starts, order } = this;
    starts.fill(0);
    for (let i = 0; i < count; i++) {
      const bucket = ((furthest - depths[i]) * perMetre + 0.5) | 0;
      buckets[i] = bucket;
      starts[bucket + 1]++;
    }
    for (let bucket = 1; bucket < BUCKETS; bucket++) starts[bucket] += starts[bucket - 1];
    for (let i = 0; i < count; i++) order[starts[buckets[i]]++] = shown[i];
    return order.subarray(0, count);
  }
}

/** Records that are zero but for each splat's offset, axes, colour and opacity. */
function ownNumbers({ diagonals, shears, colors, opacities }, offsets) {
  const records = new Float32Array(SPLAT_FLOATS * opacities.length);
  for (let splat = 0, row = 0; splat < opacities.length; splat++, row += SPLAT_FLOATS) {
    for (let k = 0, i = 3 * splat; k < 3; k++, i++) {
      records[row + 4 + k] = offsets[i];
      records[row + 8 + k] = diagonals[i];
      records[row + 12 + k] = shears[i];
      records[row + 16 + k] = colors[i];
    }
    records[row + 19] = opacities[splat];
  }
  return records;
}

/** Where each run of splats with the same three corners starts, and the last one ends. */
function runStarts(corners) {
  const starts = [0], repeats = (i) => corners[i] === corners[i - 3];
  for (let i = 3; i <= corners.length; i += 3) {
    const same = repeats(i) && repeats(i + 1) && repeats(i + 2);
    if (!same) starts.push(i / 3);
  }
  return Int32Array.from(starts);
}
