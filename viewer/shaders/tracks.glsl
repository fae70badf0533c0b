// Reads photon tracks. Each TrackPoint of cuda/render/records.h is two texels.
uniform usamplerBuffer points;
uniform usamplerBuffer filter_mask;  // per photon; nonzero if it passes the history filter
uniform bool has_filter;
uniform float alpha;

vec4 get_position_and_time(int point) { return uintBitsToFloat(texelFetch(points, 2 * point)); }
int get_photon_index(int point) { return int(texelFetch(points, 2 * point + 1).w); }
bool is_photon_visible(int photon) {
  return !has_filter || texelFetch(filter_mask, photon).r != 0u;
}
vec4 unpack_rgba(uint word) {
  return vec4((uvec4(word) >> uvec4(0, 8, 16, 24)) & 255u) / 255.0;
}

// Returns the colour of the step that starts at `point`, or the photon's index + 1 when picking.
vec4 get_step_colour(int point, float point_time, bool is_picking) {
  uvec4 attributes = texelFetch(points, 2 * point + 1);
  if (is_picking) return unpack_rgba(attributes.w + 1u);
  if (colour_by == BY_WAVELENGTH)
    return vec4(sample_palette(0, uintBitsToFloat(attributes.y)), alpha);
  if (colour_by == BY_INTERACTION) return vec4(sample_palette(2, float(attributes.z)), alpha);
  if (colour_by == BY_TIME) return vec4(get_time_colour(point_time), alpha);
  return vec4(mix(vec3(0.2), vec3(1.0), unpack_rgba(attributes.x).rgb), alpha);
}
