// Poses the mesh that carries the splats, and measures it as avatar/surface.py does.

const NEGLIGIBLE = 1e-3; // a morph target's weight

export class Mesh {
  constructor(data) {
    this.data = data;
    this.count = data.template.length / 3;
    this.positions = new Float32Array(3 * this.count);
    this.normals = new Float32Array(3 * this.count);
    // Four vec4 for each vertex: the rows of its affine map, [deformation | position], then its brightness.
    this.carriers = new Float32Array(16 * this.count);
    // For each vertex, the row of its map that gives depth, then the cosine with which it faces the camera.
    this.depthRows = new Float32Array(5 * this.count);
  }

  pose(boneMaps, targetWeights) {
    this.positions.set(this.data.template);
    this.data.targets.forEach(({ vertices, moves }, target) => {
      const weight = targetWeights[target];
      if (Math.abs(weight) > NEGLIGIBLE) addTarget(this.positions, vertices, moves, weight);
    });
    this.#skin(boneMaps);
    this.#measure();
  }

  #skin(maps) {
    const { weightStarts, weightBones, weights } = this.data;
    const { positions, count } = this;
    for (let vertex = 0, i = 0; vertex < count; vertex++, i += 3) {
      const x = positions[i], y = positions[i + 1], z = positions[i + 2];
      let px = 0, py = 0, pz = 0;
      for (let entry = weightStarts[vertex]; entry < weightStarts[vertex + 1]; entry++) {
        const m = 12 * weightBones[entry], weight = weights[entry];
        px += weight * (maps[m] * x + maps[m + 1] * y + maps[m + 2] * z + maps[m + 3]);
        py += weight * (maps[m + 4] * x + maps[m + 5] * y + maps[m + 6] * z + maps[m + 7]);
        pz += weight * (maps[m + 8] * x + maps[m + 9] * y + maps[m + 10] * z + maps[m + 11]);
      }
      positions[i] = px;
      positions[i + 1] = py;
      positions[i + 2] = pz;
    }
  }

  /** Each vertex's two tangents and normal, times the inverse of those in the bind pose, are its deformation. */
  #measure() {
    const { edgeStarts, neighbours, slopes, inverseFrames } = this.data;
    const { positions, normals, carriers, count } = this;
    for (let vertex = 0, i = 0, row = 0; vertex < count; vertex++, i += 3, row += 16) {
      const px = positions[i], py = positions[i + 1], pz = positions[i + 2];
      let ux = 0, uy = 0, uz = 0, vx = 0, vy = 0, vz = 0;
      for (let edge = edgeStarts[vertex]; edge < edgeStarts[vertex + 1]; edge++) {
        const j = 3 * neighbours[edge], a = slopes[2 * edge], b = slopes[2 * edge + 1];
        const ex = positions[j] - px, ey = positions[j + 1] - py, ez = positions[j + 2] - pz;
        ux += a * ex; uy += a * ey; uz += a * ez;
        vx += b * ex; vy += b * ey; vz += b * ez;
      }
      const cx = uy * vz - uz * vy, cy = uz * vx - ux * vz, cz = ux * vy - uy * vx;
      const scale = 1 / (Math.sqrt(cx * cx + cy * cy + cz * cz) + 1e-12);
      const nx = (normals[i] = scale * cx), ny = (normals[i + 1] = scale * cy), nz = (normals[i + 2] = scale * cz);
      for (let k = 0; k < 3; k++) {
        const a = inverseFrames[3 * i + k], b = inverseFrames[3 * i + 3 + k], c = inverseFrames[3 * i + 6 + k];
        carriers[row + k] = ux * a + vx * b + nx * c;
        carriers[row + 4 + k] = uy * a + vy * b + ny * c;
        carriers[row + 8 + k] = uz * a + vz * b + nz * c;
        carriers[row + 4 * k + 3] = positions[i + k];
      }
    }
  }

  /** The brightness, depth and facing of each vertex, for a camera. */
  view({ viewmat, eye }) {
    const { shading } = this.data;
    const { positions, normals, carriers, depthRows, count } = this;
    const [rx, ry, rz, , dx, dy, dz, , fx, fy, fz, shift] = viewmat;
    const [eyeX, eyeY, eyeZ] = eye;
    for (let vertex = 0, i = 0, row = 0; vertex < count; vertex++, i += 3, row += 16) {
      const nx = normals[i], ny = normals[i + 1], nz = normals[i + 2];
      const x = rx * nx + ry * ny + rz * nz, y = dx * nx + dy * ny + dz * nz, z = fx * nx + fy * ny + fz * nz;
      const s = 4 * vertex, d = 5 * vertex;
      carriers[row + 12] = Math.exp(
        shading[s] * x + shading[s + 1] * y + shading[s + 2] * (1 - Math.abs(z)) + shading[s + 3] * (x * x - y * y),
      );
      for (let k = 0; k < 4; k++) {
        depthRows[d + k] = fx * carriers[row + k] + fy * carriers[row + 4 + k] + fz * carriers[row + 8 + k];
      }
      depthRows[d + 3] += shift;
      const ex = eyeX - positions[i], ey = eyeY - positions[i + 1], ez = eyeZ - positions[i + 2];
      depthRows[d + 4] = (nx * ex + ny * ey + nz * ez) / Math.sqrt(ex * ex + ey * ey + ez * ez + 1e-12);
    }
  }
}

function addTarget(positions, vertices, moves, weight) {
  for (let entry = 0, j = 0; entry < vertices.length; entry++, j += 3) {
    const i = 3 * vertices[entry];
    positions[i] += weight * moves[j];
    positions[i + 1] += weight * moves[j + 1];
    positions[i + 2] += weight * moves[j + 2];
  }
}
