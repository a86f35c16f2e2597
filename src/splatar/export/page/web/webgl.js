// The WebGL2 plumbing: programs, and textures that hold flat lists.

export const ROW = 2048; // texels; every WebGL2 device allows this many a side

/** `constants` become the shaders' macros. */
export function program(gl, vertexSource, fragmentSource, constants) {
  const header = [
    "#version 300 es",
    ...["float", "int", "sampler2D", "usampler2D"].map((type) => `precision highp ${type};`),
    ...Object.entries(constants).map(([name, value]) => `#define ${name} (${value.toExponential()})`),
    `#define ROW ${ROW}`,
    "#define ITEM(list, index) texelFetch(list, ivec2((index) % ROW, (index) / ROW), 0)",
    "",
  ].join("\n");
  const linked = gl.createProgram();
  const shaders = [[gl.VERTEX_SHADER, vertexSource], [gl.FRAGMENT_SHADER, fragmentSource]].map(([type, source]) => {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, header + source);
    gl.compileShader(shader);
    gl.attachShader(linked, shader);
    return shader;
  });
  gl.linkProgram(linked);
  if (!gl.getProgramParameter(linked, gl.LINK_STATUS) && !gl.isContextLost()) {
    throw new Error(shaders.map((shader) => gl.getShaderInfoLog(shader)).join("") || gl.getProgramInfoLog(linked));
  }
  return linked;
}

/** A list of `length` texels, which stays bound to its texture unit. */
export class List {
  constructor(gl, unit, format, length) {
    Object.assign(this, { gl, unit, texture: gl.createTexture() });
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.bindTexture(gl.TEXTURE_2D, this.texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, format, ROW, Math.ceil(length / ROW));
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  }

  /** Overwrite its start with floats, four to a texel, or with unsigned integers, one to a texel. */
  write(values) {
    const { gl } = this;
    const [format, type, width] =
      values instanceof Float32Array ? [gl.RGBA, gl.FLOAT, 4] : [gl.RED_INTEGER, gl.UNSIGNED_INT, 1];
    const rows = Math.floor(values.length / width / ROW);
    const rest = (values.length / width) % ROW;
    gl.activeTexture(gl.TEXTURE0 + this.unit);
    if (rows) gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, ROW, rows, format, type, values);
    if (rest) gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, rows, rest, 1, format, type, values, width * ROW * rows);
  }
}
