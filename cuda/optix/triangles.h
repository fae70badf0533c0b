// The OptiX search over a large mesh's triangles. It only finds candidates, which mesh.h tests
// exactly.
//
// The hardware triangles are enlarged by more than the hardware's rounding error. OptiX can still
// miss a triangle at grazing incidence, but the ray then passes near an edge and hits the enlarged
// neighbour. So the candidates are complete if the ray is near none of their edges.
#pragma once
#include "geometry/solids/intersections.h"
#include "optix/launch.h"

constexpr float HARDWARE_TOLERANCE = 2e-6f;  // relative to the mesh's radius

struct TriangleCandidates {
  static constexpr int CAPACITY = 32;
  int items[CAPACITY];
  int count;  // may exceed CAPACITY
};

DEVICE bool is_near_triangle_edge(const GeometryTables& geometry, int triangle,
                                  const Ray<real>& ray, fvec3 direction, float max_distance) {
  const int* vertex = geometry.triangles + 3 * triangle;
  bool is_near = false;
  vec3 previous = geometry.vertices[vertex[2]];
  for (int corner = 0; corner < 3; corner++) {
    vec3 point = geometry.vertices[vertex[corner]];
    fvec3 edge = (point - previous).as<float>();
    fvec3 to_edge = (point - ray.origin).as<float>();
    is_near |= fabs(dot(to_edge, cross(edge, direction))) <= max_distance * sqrt(dot(edge, edge));
    previous = point;
  }
  return is_near;
}

// Calls visit(triangle) for every triangle that the ray's line may cross. If the candidates may be
// incomplete, it visits none and returns false.
template <class Visit>
DEVICE bool trace_triangles(const GeometryTables& geometry, int root, const Ray<real>& ray,
                            Visit visit) {
  if (!TRACES_TRIANGLES) return false;  // set only for mesh_program.cu
  const Traversable& mesh = launch.meshes[launch.mesh_of_root[root]];
  dvec3 origin = ray.origin.as<double>();
  dvec3 direction = normalise(ray.direction).as<double>();
  dvec3 to_centre = mesh.centre - origin;
  float size = mesh.radius + sqrt(float(dot(to_centre, to_centre)));
  float max_distance = HARDWARE_TOLERANCE * size +
                       RELATIVE_TOLERANCE * max_component(abs_components(mesh.centre.as<float>()));
  if (!(mesh.handle && size < 8 * mesh.radius)) return false;

  TriangleCandidates triangles;
  triangles.count = 0;
  dvec3 start = origin + (dot(to_centre, direction) - mesh.radius) * direction;
  trace_traversable(mesh, {start, direction}, 0, 2 * mesh.radius, TRIANGLE_HIT, &triangles);
  if (triangles.count > TriangleCandidates::CAPACITY) return false;
  NO_UNROLL for (int i = 0; i < triangles.count; i++)
    if (is_near_triangle_edge(geometry, mesh.first + triangles.items[i], ray, direction.as<float>(),
                              max_distance))
      return false;
  NO_UNROLL for (int i = 0; i < triangles.count; i++)
    visit(mesh.first + triangles.items[i]);
  return true;
}
