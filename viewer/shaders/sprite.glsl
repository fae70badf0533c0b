// Emits point sprites. A marker is tested for occlusion once, as a sphere and not per pixel,
// so that a hit that lies on a surface stays visible.
uniform float width;  // in points
uniform bool is_picking;

flat out vec3 fill_colour;
flat out vec3 rim_colour;
flat out float opacity;

void cull_vertex() { gl_Position = vec4(2.0, 2.0, 2.0, 1.0); }

void emit_marker(vec3 point, vec4 colour, float rim_brightness) {
  float radius = 0.5 * width * pixel_ratio;
  cull_vertex();
  if (point.z < min_depth) return;
  if (is_occluded(point, radius * pixel_size * get_clip_w(point))) return;
  gl_Position = to_clip_space(point, vec2(0.0));
  gl_PointSize = 2.0 * radius + 1.0;
  fill_colour = is_picking ? colour.rgb : apply_transparency(colour.rgb, point);
  rim_colour = apply_transparency(rim_brightness * colour.rgb, point);
  opacity = colour.a;
}
