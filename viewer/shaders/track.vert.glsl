// One vertex of the single line strip that contains all tracks.
uniform bool is_picking;

out Vertex {
  vec3 point;
  float time;
  vec4 colour;
  int track;
} vertex;

void main() {
  vec4 track_point = get_position_and_time(gl_VertexID);
  int photon = get_photon_index(gl_VertexID);
  vertex.point = to_view_space(track_point.xyz);
  vertex.time = track_point.w;
  vertex.colour = get_step_colour(gl_VertexID, track_point.w, is_picking);
  vertex.track = is_photon_visible(photon) ? photon : -1;
}
