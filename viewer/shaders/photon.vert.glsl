// Draws one photon at its position at `time`, found by a binary search of its track.
uniform usamplerBuffer track_offsets;  // the index of each track's first point

void main() {
  cull_vertex();
  int low = int(texelFetch(track_offsets, gl_VertexID).r);
  int high = int(texelFetch(track_offsets, gl_VertexID + 1).r) - 1;
  if (high <= low) return;
  vec4 start = get_position_and_time(low);
  vec4 end = get_position_and_time(high);
  if (time < start.w || time > end.w || !is_photon_visible(get_photon_index(low))) return;
  while (high - low > 1) {
    int middle = (low + high) / 2;
    vec4 middle_point = get_position_and_time(middle);
    if (middle_point.w <= time) {
      low = middle;
      start = middle_point;
    } else {
      high = middle;
      end = middle_point;
    }
  }
  float fraction = (time - start.w) / max(end.w - start.w, 1e-30);
  vec3 position = mix(to_view_space(start.xyz), to_view_space(end.xyz), fraction);
  emit_marker(position, get_step_colour(low, time, is_picking), 1.0);
}
