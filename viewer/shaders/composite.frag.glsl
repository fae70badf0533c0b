// Blends the overlay onto the ray-traced image, which is scaled up if it was traced coarsely.
uniform sampler2D colour;  // row 0 at the top
uniform sampler2D overlay;
uniform bool has_overlay;
uniform ivec2 traced_size;
uniform vec2 image_size;
out vec4 result;

void main() {
  vec2 offset =
      (gl_FragCoord.xy - 0.5 * image_size) * vec2(1.0, -1.0) * float(traced_size.y) / image_size.y;
  vec2 position = clamp(offset + 0.5 * vec2(traced_size), vec2(0.5), vec2(traced_size) - 0.5);
  result = texture(colour, position / image_size);
  if (has_overlay) {
    vec4 overlay_colour = texelFetch(overlay, ivec2(gl_FragCoord.xy), 0);
    result = overlay_colour + (1.0 - overlay_colour.a) * result;
  }
}
