// Draws a point sprite as an antialiased disc with a rim.
uniform float width;
uniform bool is_picking;

flat in vec3 fill_colour;
flat in vec3 rim_colour;
flat in float opacity;
out vec4 premultiplied;

void main() {
  float edge_distance = (width * pixel_ratio + 1.0) * (0.5 - length(gl_PointCoord - 0.5));
  vec3 colour = mix(rim_colour, fill_colour, clamp(edge_distance / pixel_ratio - 0.7, 0.0, 1.0));
  premultiplied = is_picking ? vec4(fill_colour, opacity)
                             : vec4(colour, 1.0) * opacity * clamp(edge_distance, 0.0, 1.0);
}
