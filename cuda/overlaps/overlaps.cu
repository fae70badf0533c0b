// The narrow phase: the penetration depth of a pair of solids or, if they do not overlap, their
// gap.
//
// The intersection of their boxes is bisected repeatedly, and cells that are outside either solid
// are culled. A projection then starts from each remaining cell, and from each small feature.
#undef REAL
#define REAL double  // float32 cannot distinguish touching from overlapping
#include "overlaps/features.h"

constexpr int TARGET_CELL_COUNT = 32;  // subdivision stops when this many cells remain
constexpr int MAX_SUBDIVISION_DEPTH = 48;
constexpr int CULLING_DEPTH = 9;  // further bisections that may cull a remaining cell
constexpr int MAX_CULLING_TESTS = 96;
constexpr double DEPTH_PRECISION = 1e-4;   // relative
constexpr double MIN_IMPROVEMENT = 1.005;  // factor by which a depth must exceed the best so far

// Returns point `n` of a low-discrepancy sequence in `cell`. Its increments are powers of the root
// of x^4 + x^3 = 1.
DEVICE dvec3 sample_cell(const Aabb& cell, int n) {
  auto get_coordinate = [&](double step) { return 2 * (n * step - floor(n * step + 0.5)); };
  return get_centre(cell) + get_half_size(cell) * dvec3{get_coordinate(0.8191725134),
                                                        get_coordinate(0.6710436067),
                                                        get_coordinate(0.5497004779)};
}

struct OverlapSearch {
  const GeometryTables& geometry;
  double tolerance, gap_width;
  SearchBody bodies[2];
  double size = 0;  // upper bound on distances within the search region
  OverlapResult result = {{0, 0, 0}, {0, 0, 1}, 0, 0, INFINITY, 0, 0};
  int sample_count = 0;            // index into the low-discrepancy sequence
  bool has_surface_depth = false;  // whether result.depth was measured from a surface point

  DEVICE int count_solid_bodies() const { return bodies[1].is_complement ? 1 : 2; }

  DEVICE bool may_overlap_in(const Aabb& cell) const {
    double cell_radius = get_radius(cell) + max(gap_width, 0.0);
    for (int i = 0; i < 2; i++)
      if (bodies[i].get_distance(geometry, get_centre(cell), cell_radius).lower_bound <
          -cell_radius)
        return false;
    return true;
  }

  DEVICE bool project_into_both(SearchPoint& search_point, double max_distance) const {
    return project_to_depth(geometry, bodies, {{SURFACE_TOLERANCE, SURFACE_TOLERANCE}, -1},
                            max_distance, search_point);
  }

  // Moves the witness point into the interior of both bodies, and records it if the ray query
  // confirms it.
  NOINLINE bool record_overlap(SearchPoint search_point, double depth, dvec3 normal) {
    auto make_interior_target = [](double x) { return DepthTarget{{x, x}, -1}; };
    double clearance = maximise_depth(geometry, bodies, make_interior_target, SURFACE_TOLERANCE,
                                      0.25, 4 * depth, search_point);
    if (!is_inside_both(geometry, bodies, search_point.point)) return false;
    result.point = search_point.point;
    result.normal = normal;
    result.depth = depth;
    result.width = 2 * clearance;
    return true;
  }

  // As in Geant4, the depth is measured from a point on one surface. Coincident solids have no such
  // point, and get the depth of the deepest point of their intersection.
  NOINLINE void measure_depth(const SearchPoint& common_point) {
    for (int body_index = 0; body_index < count_solid_bodies(); body_index++) {
      auto make_surface_target = [&](double x) {
        return DepthTarget{{body_index ? x : SURFACE_TOLERANCE, body_index ? SURFACE_TOLERANCE : x},
                           body_index};
      };
      double min_depth = has_surface_depth ? MIN_IMPROVEMENT * result.depth : tolerance;
      SearchPoint search_point = common_point;
      double depth = maximise_depth(geometry, bodies, make_surface_target, min_depth,
                                    DEPTH_PRECISION, size, search_point);
      if (depth > 0 &&
          record_overlap(search_point, depth, search_point.distances[1 - body_index].gradient))
        has_surface_depth = true;
    }
    if (has_surface_depth) return;
    auto make_interior_target = [](double x) { return DepthTarget{{x, x}, -1}; };
    SearchPoint search_point = common_point;
    double depth = maximise_depth(geometry, bodies, make_interior_target,
                                  max(MIN_IMPROVEMENT * result.depth, tolerance), DEPTH_PRECISION,
                                  size, search_point);
    if (depth > 0) record_overlap(search_point, depth, search_point.distances[0].gradient);
  }

  // Gaps are measured with rays, because the signed distance is also zero on faces that a boolean
  // removes.
  NOINLINE void measure_gap(SearchPoint search_point, double max_distance) {
    double width = min(gap_width, result.gap) + 4 * SURFACE_TOLERANCE;
    for (double reduction = 0; width > SURFACE_TOLERANCE;) {
      SearchPoint trial = search_point;
      if (!project_to_depth(geometry, bodies, {{SURFACE_TOLERANCE, -width * (1 - reduction)}, 0},
                            max_distance, trial)) {
        reduction /= 4;
        if (reduction < DEPTH_PRECISION) return;
        continue;
      }
      search_point = trial;
      width *= 1 - reduction;
      if (reduction == 0) reduction = 0.5;
      for (int i = 0; i < 2; i++) {
        Ray<double> ray = {search_point.point, i ? search_point.distances[1].gradient
                                                 : -search_point.distances[0].gradient};
        double t_max = 2 * width + 8 * SURFACE_TOLERANCE;
        Crossing entry = find_body_crossing(geometry, bodies[1], ray, 0, t_max);
        double exit = find_body_crossing(geometry, bodies[0], ray, 0, t_max).t;
        double gap = entry.inside || (entry.t < t_max && entry.t < exit + SURFACE_TOLERANCE)
                         ? 0
                         : entry.t - exit;
        if (gap >= 0 && gap <= gap_width && gap < result.gap) {
          result.gap = gap;
          result.normal = ray.direction;
          result.point = ray.at(gap > 0 ? exit + gap / 2 : 0);
        }
      }
      width = min(width, result.gap);
    }
  }

  NOINLINE void search_from(dvec3 from, double max_distance) {
    result.start_count++;
    SearchPoint search_point = {from};
    if (project_into_both(search_point, max_distance)) measure_depth(search_point);
    if (gap_width >= 0 && result.depth == 0 && result.gap > 0)
      measure_gap({from}, max_distance + gap_width);
  }

  DEVICE void search_from_cell(const Aabb& cell, double max_distance) {
    search_from(sample_cell(cell, ++sample_count), max_distance);
  }

  // Projecting an exterior point onto a body tends to find an edge or a corner. These penetrate
  // deepest, and elsewhere a coincident face can mask the penetrated face.
  NOINLINE void search_from_surfaces(dvec3 from, double max_distance) {
    for (int body_index = 0; body_index < count_solid_bodies(); body_index++) {
      SearchBody single_body[2] = {bodies[body_index], {nullptr, {}, false, true}};
      SearchPoint search_point = {from};
      if (project_to_depth(geometry, single_body, {{SURFACE_TOLERANCE, SURFACE_TOLERANCE}, 0},
                           max_distance, search_point))
        search_from(search_point.point, max_distance);
    }
  }

  // Bisects `root_cell` depth first, and returns whether all its subcells can be culled.
  NOINLINE bool is_culled(const Aabb& root_cell) const {
    Aabb stack[CULLING_DEPTH + 1] = {root_cell};
    int levels[CULLING_DEPTH + 1] = {0}, size = 1;
    for (int test_count = 0; size && test_count < MAX_CULLING_TESTS; test_count++) {
      Aabb cell = stack[--size];
      int level = levels[size];
      if (level && !may_overlap_in(cell)) continue;
      if (level == CULLING_DEPTH) return false;
      KERNEL_ASSERT(size + 1 <= CULLING_DEPTH);
      for (int side = 0; side < 2; side++) {
        stack[size] = bisect_box(cell, side);
        levels[size++] = level + 1;
      }
    }
    return !size;
  }

  // Subdivides cells[0], stores in `cells` those in which the bodies may overlap, and returns their
  // number.
  DEVICE int subdivide_region(Aabb* cells, const Aabb& other_box, const SearchBody& other) const {
    int count = may_overlap_in(cells[0]);
    for (int level = 0; level < MAX_SUBDIVISION_DEPTH && count && count < TARGET_CELL_COUNT;
         level++) {
      for (int i = count - 1; i >= 0; i--) {
        cells[2 * i + 1] = bisect_box(cells[i], true);
        cells[2 * i] = bisect_box(cells[i], false);
      }
      int child_count = 2 * count;
      count = 0;
      for (int i = 0; i < child_count; i++) {
        Aabb cell = other.is_complement ? cells[i] : clip_box(cells[i], other_box, other.frame);
        if (!is_empty(cell) && may_overlap_in(cell)) cells[count++] = cell;
      }
    }
    int remaining_count = 0;
    for (int i = 0; i < count; i++)
      if (!is_culled(cells[i])) cells[remaining_count++] = cells[i];
    return remaining_count;
  }

  // `region` is in the frame of one body, and `other` is the second body.
  DEVICE void search_region(Aabb region, const Aabb& other_box, const SearchBody& other,
                            int subdivision_depth, int part) {
    if (is_empty(region)) return;
    size = 4 * get_radius(region);
    if (bodies[0].is_convex && bodies[1].is_convex && gap_width < 0) {
      SearchPoint search_point = {sample_cell(region, 1)};
      if (!project_into_both(search_point, size)) return;
    }
    for (int i = 0; i < subdivision_depth; i++) region = bisect_box(region, part >> i & 1);
    sample_count = 7 * TARGET_CELL_COUNT * part;
    Aabb cells[2 * TARGET_CELL_COUNT];
    cells[0] = region;
    int count = subdivide_region(cells, other_box, other);
    if (!count) return;

    region = cells[0];
    for (int i = 0; i < count; i++) {
      double cell_radius = get_radius(cells[i]);
      search_from_cell(cells[i], 3 * cell_radius);
      search_from_surfaces(
          get_centre(cells[i]) +
              cell_radius * normalise(sample_cell(expand_box({}, 1), ++sample_count)),
          4 * cell_radius);
      result.spacing = max(result.spacing, 2 * max_component(get_half_size(cells[i])));
      region = {min_components(region.low, cells[i].low),
                max_components(region.high, cells[i].high)};
    }
    for (int i = 0; i < 8; i++)
      search_from_surfaces(get_corner(expand_box(region, 100 * SURFACE_TOLERANCE), i), size);
    for (int i = 0; i < 2; i++) {
      auto search_from_edge_point = [&](dvec3 p) {
        double min_depth = max(result.depth / 4, tolerance / 8);
        if (bodies[1 - i].get_distance(geometry, p, 2 * min_depth).value > min_depth)
          search_from_cell(expand_box({p, p}, SURFACE_TOLERANCE), size);
      };
      for_each_feature(
          geometry, bodies[i], bodies[1 - i], expand_box(region, SURFACE_TOLERANCE), tolerance / 2,
          [&](const Aabb& cell, double max_distance) { search_from_cell(cell, max_distance); },
          search_from_edge_point);
    }
  }
};

DEVICE double get_octant_volume(const Aabb& cell) {
  return get_half_size(cell).x * get_half_size(cell).y * get_half_size(cell).z;
}

DEVICE void search_part(const OverlapParams& params, int64 i) {
  const SolidPair& pair = params.pairs[params.parts[i].pair];
  double margin = max(params.gap_width, 0.0) + 4 * SURFACE_TOLERANCE;
  Aabb boxes[2] = {expand_box(params.boxes[pair.a], margin),
                   expand_box(params.boxes[pair.b], margin)};
  Frame a_in_b = make_relative_frame(pair.b_in_a, make_identity_frame());
  Aabb region_in_a = pair.is_mother ? boxes[0] : clip_box(boxes[0], boxes[1], pair.b_in_a);
  Aabb region_in_b = clip_box(boxes[1], boxes[0], a_in_b);
  // Search in the frame that gives the smaller box.
  bool uses_frame_b =
      !pair.is_mother && get_octant_volume(region_in_b) < get_octant_volume(region_in_a);

  OverlapSearch search = {params.geometry, max(params.tolerance, MIN_TOLERANCE), params.gap_width};
  search.bodies[0] =
      make_body(params.geometry, pair.a, uses_frame_b ? a_in_b : make_identity_frame(), false);
  search.bodies[1] = make_body(params.geometry, pair.b,
                               uses_frame_b ? make_identity_frame() : pair.b_in_a, pair.is_mother);
  search.search_region(uses_frame_b ? region_in_b : region_in_a, boxes[!uses_frame_b],
                       search.bodies[!uses_frame_b], pair.subdivision_depth, params.parts[i].part);

  OverlapResult& result = params.results[i];
  result = search.result;
  result.point = transform_point_to_local(search.bodies[0].frame, result.point);
  result.normal = rotate_to_local(search.bodies[0].frame, result.normal);
}

// The parts' control flow diverges completely, so on a GPU each is fastest in its own warp.
DEVICE void search_strided(const OverlapParams& params, int64 thread) {
  if (thread % params.stride == 0) search_part(params, thread / params.stride);
}

KERNEL(overlaps, OverlapParams, search_strided)
