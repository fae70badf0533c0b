// Photon steps in float32. A step that is uncertain within the rounding error changes nothing: the
// track is suspended at its start, and exact_stepper.h continues it with the same random numbers.
#pragma once
#include "optics/stepper.h"

// A bulk interaction must be this many windows from the faces at both ends of its step.
constexpr float MIN_BULK_WINDOWS = 4;
// The rounding errors of many short steps, as in a long fibre, can all have the same sign.
// The length of every so many steps is therefore checked.
constexpr int SHORT_STEP_INTERVAL = 64;
constexpr float SHORT_STEP_WINDOWS = 1000;

enum StepEnd { UNCERTAIN_END, UNRESOLVED_BULK_END, BULK_END, BOUNDARY_END };

// Where a step ends. Finding that changes neither the track nor any score.
struct StepPlan {
  Navigator far_side;
  StepEnd end;
  float length;
  float u;                // a uniform random number for the process that ends the step
  Ray<float> normal_ray;  // the point on the boundary and its forward normal, on the near side
  FaceReference face = {NO_FACE, NO_ITEM};  // on the near side
  int common_level;
};

struct FloatStepper : PhotonStepper {
  // Starts the primary `slot.primary`. Returns its first flag, or 0 if it must be suspended.
  DEVICE int start_track() {
    Primary primary = begin_primary();
    if (primary.flag == INVALID ||
        !navigator.locate(params.transport.geometry, primary.position, primary.initial_path)) {
      navigator.depth = 0;
      navigator.face = {NO_FACE, NO_ITEM};
      return 0;
    }
    navigator.ray.direction = navigator.rotate_from_ancestor(0, primary.basis.direction);
    return begin_track(primary);
  }

  // Sets the boundary fields of `plan`, and passes its far side through the first face. Returns
  // whether the boundary is certain.
  DEVICE bool plan_boundary(const FloatBoundary& boundary, float window, StepPlan& plan) const {
    if (!navigator.is_real_face(boundary)) return false;
    plan.face.daughter = boundary.daughter;
    Ray<float> normal_ray = plan.normal_ray = navigator.get_normal_ray(boundary, plan.face.face);
    if (boundary.daughter != NO_ITEM)
      plan.normal_ray =
          transform_to_mother(navigator.geometry.placements[boundary.daughter], normal_ray);
    // Along the normal, no other face may be within the window. A face that close to the origin is
    // at an edge and is real, unless it is the other side of a thin daughter that the ray has left.
    float cosine = max(dot(plan.normal_ray.direction, navigator.ray.direction), MIN_GRAZING_COSINE);
    float gap = boundary.second_t - boundary.t;
    if (boundary.daughter != NO_ITEM && boundary.daughter == navigator.face.daughter)
      gap = min(gap, boundary.t);
    window = max(window, navigator.get_solid(boundary.daughter).window);
    if (gap * cosine < window || plan.face.face == NO_FACE) return false;
    plan.far_side.path = navigator.path;
    plan.far_side.depth = navigator.depth;
    plan.far_side.pass_through_face(boundary.daughter, normal_ray, plan.face.face);
    plan.common_level = min(navigator.depth, plan.far_side.depth);
    return true;
  }

  // Finds the end of the next step, except for any faces that touch its boundary. The step is
  // unresolved if it ends in the bulk so near its start that the rounding error matters.
  DEVICE void plan_step(StepPlan& plan) {
    StepSample sample = sample_step();
    FloatQuery query = navigator.create_query(STEP_SEARCH, sample.free_path);
    FloatBoundary boundary = find_float_boundary<true>(navigator.geometry, query);
    float clearance = MIN_BULK_WINDOWS * query.window;
    plan.end = UNCERTAIN_END;
    plan.length = clamp(boundary.t, 0.f, sample.free_path);
    plan.u = sample.u;
    if (slot.step_count % SHORT_STEP_INTERVAL == 0 &&
        plan.length < SHORT_STEP_WINDOWS * query.window)
      return;
    if (boundary.is_outside || boundary.container_count || plan.length > MAX_FREE_PATH) return;
    if (boundary.t < sample.free_path - clearance) {
      if (plan_boundary(boundary, query.window, plan)) plan.end = BOUNDARY_END;
    } else if (boundary.t > sample.free_path + clearance) {
      clearance = max(clearance, MIN_BULK_WINDOWS * navigator.get_face_window());
      plan.end = plan.length > clearance ? BULK_END : UNRESOLVED_BULK_END;
    }
  }

  // A FloatTrack can hold neither a direction along a face nor another material's speed.
  DEVICE bool needs_exact_state(const Navigator& far_side) const {
    if (!uses(USES_LUT | USES_COATED | USES_DICHROIC) || far_side.depth == 0) return false;
    int surface = find_surface(get_optics(), navigator, far_side).surface;
    return surface != NO_SURFACE && (allows_tangent_exit(get_optics().surfaces[surface]) ||
                                     delays_speed_change(get_optics().surfaces[surface]));
  }

  // Completes a plan that ends at a boundary, with the volume that lies beyond it.
  DEVICE void plan_far_side(StepPlan& plan) const {
    if (plan.end != BOUNDARY_END) return;
    if (plan.far_side.pass_touching_faces(params.transport.geometry, plan.common_level,
                                          spare_path) &&
        !needs_exact_state(plan.far_side))
      return;
    plan.end = UNCERTAIN_END;
    // The far side has overwritten the daughter on whose face the step starts.
    if (navigator.face.daughter != NO_ITEM)
      navigator.path[navigator.depth + 1] = navigator.face.daughter;
  }

  DEVICE int end_step_in_bulk(const StepPlan& plan) {
    int process = sample_process(plan.u);
    const Material& material = get_material();
    bool may_survive = process != ABSLENGTH || has_table(material.reemission);
    bool may_multiply = uses(USES_SHIFTERS) && process >= WLSABSLENGTH &&
                        material.shifters[process - WLSABSLENGTH].mean_photons >= 0;
    if (may_multiply || (may_survive && plan.end == UNRESOLVED_BULK_END)) return 0;
    travel(plan.length);
    navigator.ray.origin = navigator.ray.at(plan.length);
    navigator.face = {NO_FACE, NO_ITEM};
    return interact_in_bulk(process);
  }

  DEVICE int end_step_at_boundary(const StepPlan& plan) {
    travel(plan.length);
    navigator.ray.origin = plan.normal_ray.origin;
    navigator.face = plan.face;
    if (plan.far_side.depth == 0) return MI;
    auto [flag, crosses] =
        reach_boundary(plan.far_side, plan.common_level, -plan.normal_ray.direction, plan.u);
    if (crosses) navigator.face = plan.far_side.face;
    return flag;
  }

  // Returns the flag that ends the step, or 0 if the track must be suspended.
  DEVICE int end_step(const StepPlan& plan) {
    int flag = 0;
    if (plan.end == BOUNDARY_END) flag = end_step_at_boundary(plan);
    else if (plan.end != UNCERTAIN_END) flag = end_step_in_bulk(plan);
    slot.draw_count -= !flag;  // the float64 kernel repeats the step's draw
    return flag;
  }
};
