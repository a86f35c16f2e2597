// A corner of the parallelogram outside which a splat is too faint to show.

uniform usampler2D footprints;
uniform sampler2D colors;
uniform vec2 size; // pixels

out vec2 place; // in standard deviations
out vec4 look;  // the same at all corners, but `flat` is slow where the driver has to emulate it

void main() {
  int splat = gl_VertexID >> 2;
  uvec4 footprint = ITEM(footprints, splat);
  vec4 shape = vec4(unpackHalf2x16(footprint.z), unpackHalf2x16(footprint.w));
  look = vec4(ITEM(colors, splat).rgb, shape.w);
  float reach = sqrt(2. * log(max(shape.w / MIN_ALPHA, 1.)));
  place = reach * (vec2(gl_VertexID & 1, gl_VertexID >> 1 & 1) * 2. - 1.);
  vec2 pixel = uintBitsToFloat(footprint.xy) + mat2(shape.x, shape.y, 0, shape.z) * place;
  gl_Position = vec4((2. * pixel / size - 1.) * vec2(1, -1), 0, 1);
}
