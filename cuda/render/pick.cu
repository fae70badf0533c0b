// Finds the surface that is visible at one point of an image.
#include "render/point_location.h"
#include "render/surface_iterator.h"

DEVICE void pick_point(const PickParams& params, int64) {
  const Scene& scene = params.scene;
  Ray<double> ray = generate_camera_ray(scene.camera, params.x, params.y);
  if (scene.slice) {
    dvec3 point = ray.at(scene.camera.focus);
    int64 id = locate_point_in_scene(scene.geometry, scene.appearances, {point, ray.direction}).id;
    *params.result = {point, -ray.direction.as<float>(), true, id};
    return;
  }
  SurfaceIterator surfaces(scene, ray, scene.camera.near, INFINITY);
  int cost = 0;
  SurfaceHit surface;
  do surface = surfaces.search_next_face(scene, cost);
  while (!surfaces.pass_face(scene, surface));
  *params.result = {ray.at(surface.t), -surface.normal, surfaces.on_section, surface.id};
}

KERNEL(pick, PickParams, pick_point)
