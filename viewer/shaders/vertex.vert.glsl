// One endpoint of a genstep's segment, or of a step of the selected photon.
layout(location = 0) in vec4 position_and_time;
layout(location = 1) in vec4 colour;

out Vertex {
  vec3 point;
  float time;
  vec4 colour;
  int track;
} vertex;

void main() {
  vertex.point = to_view_space(position_and_time.xyz);
  vertex.time = position_and_time.w;
  vertex.colour = colour;
  vertex.track = 0;
}
