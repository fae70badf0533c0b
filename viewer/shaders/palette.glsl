// Palette lookups for photon colours.
const int BY_WAVELENGTH = 0, BY_POLARISATION = 1, BY_TIME = 2, BY_INTERACTION = 3;
uniform int colour_by;
uniform sampler2D palettes;  // see create_palettes in display/glyphs.py
uniform vec2 time_range;           // ns, at the ends of the colour ramp

vec3 sample_palette(int row, float column) {
  float last_column = float(textureSize(palettes, 0).x - 1);
  return texelFetch(palettes, ivec2(clamp(column, 0.0, last_column), row), 0).rgb;
}

vec3 get_time_colour(float point_time) {
  float column_count = float(textureSize(palettes, 0).x);
  float column = column_count * (point_time - time_range.x) / (time_range.y - time_range.x);
  return sample_palette(1, column);
}
