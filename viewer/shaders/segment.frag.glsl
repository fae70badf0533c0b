// Shades a ribbon from segment.geom.glsl, with occlusion, a fading trail and antialiased edges.
uniform bool is_picking;

in vec3 point;
in float point_time;
noperspective in float lateral_offset;
flat in vec4 colour;
flat in float max_lateral_offset;
out vec4 premultiplied;

void main() {
  if (is_occluded(point, 0.0)) discard;
  vec3 base_colour = colour_by == BY_TIME ? get_time_colour(point_time) : colour.rgb;
  float trail_opacity = trail > 0.0 ? clamp(1.0 - (time - point_time) / trail, 0.0, 1.0) : 1.0;
  float coverage = colour.a * trail_opacity * min(max_lateral_offset - abs(lateral_offset), 1.0);
  premultiplied =
      is_picking ? colour : vec4(apply_transparency(base_colour, point), 1.0) * coverage;
}
