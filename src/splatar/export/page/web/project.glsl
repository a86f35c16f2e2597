// Places one splat on the posed mesh (avatar/binding.py) and projects it (render/reference.py).

uniform usampler2D order;
uniform sampler2D records, changes, carriers;
uniform float strength;     // of the caricature, which adds the changes to the records
uniform vec4 projection[3]; // the rows of K [R | t]
uniform vec2 size;          // pixels

layout(location = 0) out uvec4 footprint; // the centre, then the Cholesky factor and the opacity as half floats
layout(location = 1) out vec4 color;

vec4 carried(ivec3 corners, vec3 weights, int row) {
  ivec3 rows = corners + row;
  return mat3x4(ITEM(carriers, rows.x), ITEM(carriers, rows.y), ITEM(carriers, rows.z)) * weights;
}

vec4 record(int index) {
  vec4 natural = ITEM(records, index);
  return strength > 0. ? natural + strength * ITEM(changes, index) : natural;
}

void main() {
  int first = 5 * int(texelFetch(order, ivec2(gl_FragCoord.xy), 0).r);
  vec4 anchor = ITEM(records, first), offset = record(first + 1);
  vec4 diagonal = record(first + 2), shear = record(first + 3), look = record(first + 4);

  ivec3 corners = 4 * ivec3(anchor.xyz);
  vec3 weights = vec3(1. - anchor.w - offset.w, anchor.w, offset.w);
  mat3x4 map = mat3x4(carried(corners, weights, 0), carried(corners, weights, 1), carried(corners, weights, 2));
  color = vec4(look.rgb * carried(corners, weights, 3).x, 1);

  vec4 mean = vec4(vec4(offset.xyz, 1) * map, 1);
  vec3 point = mean * mat3x4(projection[0], projection[1], projection[2]);
  vec2 centre = point.xy / point.z;

  // How a step along each of the splat's axes moves it across the image, and down it.
  vec2 guarded = clamp(centre, -GUARD_BAND * size, (1. + GUARD_BAND) * size);
  mat3 axes = mat3(diagonal.x, shear.x, shear.y, 0, diagonal.y, shear.z, 0, 0, diagonal.z) * (diagonal.w / point.z);
  vec3 across = (map * (projection[0].xyz - guarded.x * projection[2].xyz)).xyz * axes;
  vec3 down = (map * (projection[1].xyz - guarded.y * projection[2].xyz)).xyz * axes;

  float sharp = length(cross(across, down)); // the root of the covariance's determinant
  float xx = dot(across, across), yy = dot(down, down);
  float blurred = sqrt(sharp * sharp + LOW_PASS * (xx + yy + LOW_PASS));
  float wide = sqrt(xx + LOW_PASS);
  footprint = uvec4(
    floatBitsToUint(centre),
    packHalf2x16(vec2(wide, dot(across, down) / wide)),
    packHalf2x16(vec2(blurred / wide, look.a * sharp / blurred))
  );
}
