// Clips a segment to the displayed time range and the scissor region, and widens it into a ribbon.
layout(lines) in;
layout(triangle_strip, max_vertices = 4) out;

in Vertex {
  vec3 point;
  float time;
  vec4 colour;
  int track;  // a segment needs the same track at both ends; negative if filtered out
} ends[];

uniform float width;  // in points
uniform vec2 scissor_centre;  // in pixels from the image centre
uniform vec2 scissor_size;

out vec3 point;  // on the ribbon's centre line
out float point_time;
noperspective out float lateral_offset;
flat out vec4 colour;
flat out float max_lateral_offset;

// The unclipped interval, as fractions of the segment.
float t_min = 0.0, t_max = 1.0;

// Narrows the interval to where a function that is linear from `a` to `b` is positive.
void clip_interval(float a, float b) {
  if (a < 0.0 && b < 0.0) t_max = -1.0;
  else if (a < 0.0) t_min = max(t_min, a / (a - b));
  else if (b < 0.0) t_max = min(t_max, a / (a - b));
}

void main() {
  if (ends[0].track != ends[1].track || ends[0].track < 0) return;
  vec3 a = ends[0].point, b = ends[1].point;
  if (trail > 0.0)
    clip_interval(ends[0].time - time + trail, ends[1].time - time + trail);
  clip_interval(time - ends[0].time, time - ends[1].time);
  clip_interval(a.z - min_depth, b.z - min_depth);
  if (t_min >= t_max) return;
  for (int axis = 0; axis < 2; axis++)
    for (float side = -1.0; side < 2.0; side += 2.0) {
      float edge =
          (side * scissor_centre[axis] + 0.5 * scissor_size[axis] + 8.0 * pixel_ratio) * pixel_size;
      clip_interval(edge * get_clip_w(a) - side * a[axis],
                    edge * get_clip_w(b) - side * b[axis]);
    }
  if (t_min >= t_max) return;

  vec3 points[2] = vec3[](mix(a, b, t_min), mix(a, b, t_max));
  vec2 tangent = to_screen_space(points[1]) - to_screen_space(points[0]);
  vec2 normal = normalize(vec2(-tangent.y, tangent.x) + vec2(1e-12, 0.0));
  float half_width = 0.5 * width * pixel_ratio + 0.5;  // the last pixel fades out
  for (int corner = 0; corner < 4; corner++) {
    point = points[corner / 2];
    point_time = mix(ends[0].time, ends[1].time, corner < 2 ? t_min : t_max);
    lateral_offset = corner % 2 == 0 ? -half_width : half_width;
    colour = ends[0].colour;
    max_lateral_offset = half_width;
    gl_Position = to_clip_space(point, lateral_offset * normal);
    EmitVertex();
  }
}
