// Tests a rasterised point against the ray-traced depth.
//
// A depth buffer would compare the two at the pixel's centre, and on a slanted wall 30 m away depth
// changes by 20 mm across one pixel. The surface is therefore extrapolated as a plane.
uniform sampler2D depth;  // row 0 at the top
uniform ivec2 traced_size;  // the part of `depth` in use; smaller while the camera moves
// With transparency, the two textures below replace `depth`: see LayerDepths in render/records.h.
uniform bool has_transparency;
uniform sampler2D layer_depths;
uniform sampler2D layer_colours;

float get_opaque_depth(ivec2 texel) {
  return has_transparency ? texelFetch(layer_depths, texel, 0).w : texelFetch(depth, texel, 0).r;
}

// Returns the point's position in the traced image, in texels.
vec2 to_texel_position(vec3 point) {
  vec2 offset = to_screen_space(point) * vec2(1.0, -1.0) * float(traced_size.y) / image_size.y;
  return offset + 0.5 * vec2(traced_size);
}

ivec2 get_nearest_texel(vec2 position) {
  return clamp(ivec2(floor(position)), ivec2(0), traced_size - 1);
}

// Returns z or 1/z, whichever varies linearly in screen space across a plane.
float get_planar_depth(ivec2 texel) {
  float z = min(get_opaque_depth(clamp(texel, ivec2(0), traced_size - 1)), 1e30);
  return is_orthographic ? z : 1.0 / max(z, 1e-30);
}

// Returns the smaller one-sided difference: at a silhouette, the other spans a discontinuity.
float get_depth_slope(ivec2 texel, ivec2 offset, float centre_depth) {
  float backward = centre_depth - get_planar_depth(texel - offset);
  float forward = get_planar_depth(texel + offset) - centre_depth;
  if (any(lessThan(texel - offset, ivec2(0)))) return forward;
  if (any(greaterThanEqual(texel + offset, traced_size))) return backward;
  return abs(backward) < abs(forward) ? backward : forward;
}

// Returns whether the point is near-clipped, or more than `clearance` mm behind the surface.
bool is_occluded(vec3 point, float clearance) {
  if ((is_orthographic ? point.z : length(point)) < near) return true;
  vec2 position = to_texel_position(point);
  ivec2 texel = get_nearest_texel(position);
  float centre_depth = get_planar_depth(texel);
  vec2 slopes = vec2(get_depth_slope(texel, ivec2(1, 0), centre_depth),
                     get_depth_slope(texel, ivec2(0, 1), centre_depth));
  float extrapolated_depth = centre_depth + dot(slopes, position - vec2(texel) - 0.5);
  float surface_depth = is_orthographic ? extrapolated_depth : 1.0 / max(extrapolated_depth, 1e-30);
  return get_opaque_depth(texel) < 1e30 && point.z - clearance > surface_depth * 1.000002;
}

vec3 unpack_rgb(float word) { return vec3((ivec3(word) >> ivec3(0, 8, 16)) & 255) / 255.0; }

// Returns `colour` blended with the translucent surfaces in front of the point.
vec3 apply_transparency(vec3 colour, vec3 point) {
  if (!has_transparency) return colour;
  ivec2 texel = get_nearest_texel(to_texel_position(point));
  int layer_count = int(dot(step(texelFetch(layer_depths, texel, 0).xyz, point.zzz), vec3(1.0)));
  if (layer_count == 0) return colour;
  vec4 layers = texelFetch(layer_colours, texel, 0);
  return unpack_rgb(layers[layer_count - 1]) + unpack_rgb(layers.w)[layer_count - 1] * colour;
}
