// Watertight intersection of a triangle mesh under a BVH. Vertices are projected along the ray, and
// the test of which side of an edge the ray passes is exactly opposite for the two triangles that
// share the edge.
#pragma once
#include "geometry/bvh.h"
#include "geometry/solids/intersections.h"
#ifdef OPTIX
#include "optix/triangles.h"
#endif

struct ProjectedVertex {
  real x, y;
};

// Explicit fma, so that a vertex rounds identically in all its triangles.
DEVICE real fused_dot(vec3 a, vec3 b) { return fma(a.x, b.x, fma(a.y, b.y, a.z * b.z)); }

DEVICE bool is_ray_left_of_edge(ProjectedVertex a, ProjectedVertex b) {
  // Comparing the products prevents the compiler from fusing one of them into a subtraction.
  real first_product = a.x * b.y, second_product = a.y * b.x;
  if (first_product != second_product) return first_product > second_product;
  return a.y != b.y ? a.y > b.y : a.x < b.x;  // on the edge: symbolic perturbation of the ray
}

template <class Hits>
DEVICE void intersect_mesh(const GeometryTables& geometry, int root, Hits& hits) {
  const Ray<real>& ray = hits.ray;
  vec3 d = ray.direction;
  vec3 right = fabs(d.x) > fabs(d.z) ? vec3{-d.y, d.x, 0} : vec3{0, -d.z, d.y};
  vec3 up = cross(d, right);
  auto project = [&](vec3 p) { return ProjectedVertex{fused_dot(p, right), fused_dot(p, up)}; };

  auto intersect_triangle = [&](int triangle) {
    const int* vertex = geometry.triangles + 3 * triangle;
    vec3 p = geometry.vertices[vertex[0]];
    vec3 q = geometry.vertices[vertex[1]];
    vec3 r = geometry.vertices[vertex[2]];
    vec3 a = p - ray.origin, b = q - ray.origin, c = r - ray.origin;
    ProjectedVertex pa = project(a), pb = project(b), pc = project(c);
    bool is_left = is_ray_left_of_edge(pa, pb);
    if (is_ray_left_of_edge(pb, pc) != is_left || is_ray_left_of_edge(pc, pa) != is_left) return;

    // At grazing incidence the plane equation is ill-conditioned, so t is clamped to the triangle's
    // range.
    vec3 normal = cross(q - p, r - p);
    vec3 vertex_t = (1 / dot(d, d)) * vec3{dot(a, d), dot(b, d), dot(c, d)};
    hits.add_intersection(
        clamp(dot(normal, a) / dot(normal, d), min_component(vertex_t), max_component(vertex_t)),
        normal);
  };

  TraversalEntry stack[MESH_STACK];
  BvhTraversal traversal(stack);
#ifdef OPTIX
  if (!trace_triangles(geometry, root, ray, intersect_triangle))
#endif
    traversal.push(root, -INFINITY);
  BoxRay box_ray(ray);
  while (true) {
    float t_max = hits.known_outside ? float(hits.nearest) : INFINITY;
    int triangle = traversal.find_next_item(geometry.nodes, box_ray, hits.t_min, t_max);
    if (triangle == NO_ITEM) break;
    intersect_triangle(triangle);
  }
  if (hits.known_outside) hits.inside = false;
}
