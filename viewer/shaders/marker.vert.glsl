// A hit or genstep marker, which is visible from its time onwards.
layout(location = 0) in vec4 position_and_time;
layout(location = 1) in vec4 colour;

void main() {
  if (position_and_time.w > time) cull_vertex();
  else emit_marker(to_view_space(position_and_time.xyz), colour, 0.25);
}
