// View space has x to the right, y up and z forward, in mm from the eye.
uniform vec3 eye_high;  // high and low parts, because one float32 resolves only 2 um at 30 m
uniform vec3 eye_low;
uniform mat3 view_rotation;
uniform float pixel_size;  // in mm if orthographic, otherwise at unit distance
uniform bool is_orthographic;
uniform vec2 image_size;  // in pixels
uniform float near;
uniform float pixel_ratio;  // pixels per point
uniform float min_depth;  // geometry at a smaller depth is clipped
uniform float time;   // in ns
uniform float trail;  // if positive, only the `trail` ns before `time` are drawn

vec3 to_view_space(vec3 world) { return view_rotation * ((world - eye_high) - eye_low); }

float get_clip_w(vec3 point) { return is_orthographic ? 1.0 : point.z; }

// Returns the offset from the image centre, in pixels.
vec2 to_screen_space(vec3 point) { return point.xy / (pixel_size * get_clip_w(point)); }

vec4 to_clip_space(vec3 point, vec2 pixel_offset) {
  float w = get_clip_w(point);
  return vec4((point.xy / pixel_size + pixel_offset * w) * 2.0 / image_size, 0.0, w);
}
