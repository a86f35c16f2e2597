// A splat's share of a pixel, with its colour premultiplied.

in vec2 place;
in vec4 look;

out vec4 pixel;

void main() {
  float alpha = min(look.a * exp(-.5 * dot(place, place)), MAX_ALPHA);
  pixel = vec4(look.rgb, 1) * alpha * step(MIN_ALPHA, alpha);
}
