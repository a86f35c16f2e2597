// Draws in two passes. The first places and projects each splat once, into a texel; the second blends their quads.

import { SPLAT_FLOATS } from "splats.js";
import { List, ROW, program } from "webgl.js";

export class Renderer {
  constructor(gl, { shaders, constants }, mesh, splats) {
    this.gl = gl;
    this.projecting = program(gl, shaders.cover, shaders.project, constants);
    this.blending = program(gl, shaders.quad, shaders.blend, constants);
    this.lists = {
      records: new List(gl, 0, gl.RGBA32F, (SPLAT_FLOATS / 4) * splats.count),
      carriers: new List(gl, 1, gl.RGBA32F, 4 * mesh.count),
      order: new List(gl, 2, gl.R32UI, splats.count),
      footprints: new List(gl, 3, gl.RGBA32UI, splats.count),
      colors: new List(gl, 4, gl.RGBA8, splats.count),
      changes: new List(gl, 5, gl.RGBA32F, splats.changes ? splats.changes.length / 4 : 1),
    };
    this.lists.records.write(splats.records);
    if (splats.changes) this.lists.changes.write(splats.changes);
    for (const pass of [this.projecting, this.blending]) {
      gl.useProgram(pass);
      for (const [name, { unit }] of Object.entries(this.lists)) gl.uniform1i(gl.getUniformLocation(pass, name), unit);
    }

    this.projected = gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.projected);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, this.lists.footprints.texture, 0);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT1, gl.TEXTURE_2D, this.lists.colors.texture, 0);
    gl.drawBuffers([gl.COLOR_ATTACHMENT0, gl.COLOR_ATTACHMENT1]);

    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, quadIndices(splats.count), gl.STATIC_DRAW);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.disable(gl.DITHER);
  }

  draw({ projection, width, height }, carriers, order, strength) {
    const { gl } = this;
    this.lists.carriers.write(carriers);
    this.lists.order.write(order);

    gl.bindFramebuffer(gl.FRAMEBUFFER, this.projected);
    gl.viewport(0, 0, ROW, Math.ceil(order.length / ROW));
    gl.disable(gl.BLEND);
    this.#use(this.projecting, width, height);
    gl.uniform4fv(gl.getUniformLocation(this.projecting, "projection"), projection);
    gl.uniform1f(gl.getUniformLocation(this.projecting, "strength"), strength);
    gl.drawArrays(gl.TRIANGLES, 0, 3);

    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.enable(gl.BLEND);
    this.#use(this.blending, width, height);
    gl.drawElements(gl.TRIANGLES, 6 * order.length, gl.UNSIGNED_INT, 0);
  }

  #use(pass, width, height) {
    this.gl.useProgram(pass);
    this.gl.uniform2f(this.gl.getUniformLocation(pass, "size"), width, height);
  }
}

/** One long list, since instances of four vertices leave most lanes of many GPUs idle. */
function quadIndices(count) {
  const corners = [0, 1, 2, 2, 1, 3];
  const indices = new Uint32Array(6 * count);
  for (let quad = 0; quad < count; quad++) {
    for (let k = 0; k < 6; k++) indices[6 * quad + k] = 4 * quad + corners[k];
  }
  return indices;
}
