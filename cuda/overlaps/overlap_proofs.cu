// Proves, within a budget, whether a pair of solids overlaps. It runs on the host only.
//
// The pair's intersection is a boolean formula over leaves. Space is split at their faces, and the
// formula is simplified in each cell until it is false. A face that the solids share decides the
// leaves of both at once, so touching faces need no small cells, whatever their area.
#undef REAL
#define REAL double  // float32 cannot distinguish touching from overlapping
#include <deque>
#include <vector>

#include "overlaps/cells.h"

namespace {

constexpr int MAX_PARTITION_DEPTH = 120;
constexpr int MAX_MESH_BISECTION_DEPTH = 36;  // bisection cannot separate triangles at one vertex
constexpr double DEFERRED_RADIUS_RATIO = 0.125;

// Twice the index of a FormulaNode, plus 1 for its complement. Node 0 is the constant false.
using Formula = int;
constexpr Formula FALSE_FORMULA = 0, TRUE_FORMULA = 1;

struct FormulaNode {
  enum { LEAF, BOUNDED, CONJUNCTION } kind;
  Formula first, second;       // a BOUNDED node equals `first`, which is false outside its bounds
  const Operation* operation;  // of a LEAF or BOUNDED node
  int body;
  PlacedLeaf* leaf = nullptr;  // created on first use
  Splitter splitter;           // from the latest classification of the leaf
  int pass = -1;               // the simplification that made that classification
};

// A formula that is to be proven false in a cell.
struct Goal {
  Formula formula;
  int depth;                                // of the cell in the partition
  Formula required_literal = TRUE_FORMULA;  // which the formula implies
  double split_radius = 0;                  // of the leaf at which the parent cell was split
};

struct OverlapProof {
  const GeometryTables& geometry;
  const SearchBody* bodies;
  double tolerance;
  int64 remaining_work;
  std::vector<FormulaNode>& nodes;
  std::deque<PlacedLeaf>& leaves;
  Formula solids[2];
  double size;  // upper bound on distances within the region
  int polytope_count = 0, pass_count = 0, undecided_cell_count = 0;
  bool has_witness = false;

  Formula add_node(const FormulaNode& node) {
    nodes.push_back(node);
    return 2 * (int(nodes.size()) - 1);
  }

  Formula conjoin(Formula a, Formula b) {
    if (a == FALSE_FORMULA || b == TRUE_FORMULA) return a;
    if (b == FALSE_FORMULA || a == TRUE_FORMULA) return b;
    return add_node({FormulaNode::CONJUNCTION, a, b});
  }

  // Converts the program of a body, omitting the operands that miss `region`, in the body's frame.
  Formula parse_program(int body, const Aabb& region) {
    Formula stack[BOOLEAN_STACK + 1];
    std::vector<int> groups;
    int size = 0;
    for (int i = bodies[body].solid->first; i < bodies[body].solid->end; i++) {
      const Operation& operation = geometry.operations[i];
      Formula formula = FALSE_FORMULA;
      if (operation.kind == INTERSECTION) {
        size -= 2;
        formula = conjoin(stack[size], stack[size + 1]);
      } else if (operation.has_bounds && !has_intersection(to_aabb(operation.bounds), region)) {
        if (operation.kind == GROUP) i += operation.count;
      } else if (operation.kind == GROUP) {
        groups.push_back(i);
        continue;
      } else {
        formula = add_node({FormulaNode::LEAF, 0, 0, &operation, body});
      }
      formula ^= operation.inverted;
      if (!groups.empty() && i == groups.back() + geometry.operations[groups.back()].count) {
        const Operation& group = geometry.operations[groups.back()];
        groups.pop_back();
        formula = add_node({FormulaNode::BOUNDED, formula ^ group.inverted, 0, &group, body}) ^
                  group.inverted;
      }
      KERNEL_ASSERT(size <= BOOLEAN_STACK);
      stack[size++] = formula;
    }
    return stack[0] ^ bodies[body].is_complement;
  }

  struct Simplifier {
    OverlapProof& proof;
    const Cell& cell;
    double margin;
    int depth;
    Aabb bounds[2];         // of the cell, in the frame of each body
    double min_radius = 0;  // smaller leaves are only tested by their bounds

    Formula simplify_leaf(Formula literal) {
      FormulaNode& node = proof.nodes[literal / 2];
      const Operation& operation = *node.operation;
      if (operation.kind == RULED) return TRUE_FORMULA;  // which can only make the proof fail
      if (!node.leaf)
        node.leaf =
            &proof.leaves.emplace_back(proof.geometry, operation, proof.bodies[node.body].frame);
      proof.remaining_work--;
      Classification result =
          operation.kind == REVOLVED ? cell.classify_revolved(*node.leaf, margin)
          : operation.kind == TORUS  ? cell.classify_torus(*node.leaf, margin)
          : operation.kind == MESH
              ? cell.classify_mesh(*node.leaf, margin, depth < MAX_MESH_BISECTION_DEPTH)
              : cell.classify_planar(*node.leaf, margin);
      if (literal & 1 ? result.is_inside : result.is_outside) return FALSE_FORMULA;
      if (result.is_inside || result.is_outside) return TRUE_FORMULA;
      node.splitter = result.splitter;
      node.pass = proof.pass_count;
      return literal;
    }

    // Returns a formula that holds wherever `formula` does in the cell, by more than `margin`.
    __attribute__((noinline)) Formula simplify(Formula formula) {
      if (formula <= TRUE_FORMULA) return formula;
      const FormulaNode& node = proof.nodes[formula / 2];  // invalid once a node is added
      const int complement = formula & 1, body = node.body;
      const Formula first = node.first, second = node.second;
      const Operation* operation = node.operation;
      if (operation && operation->has_bounds &&
          !has_intersection(to_aabb(operation->bounds), bounds[body]))
        return complement;
      if (min_radius && operation && operation->has_bounds &&
          get_radius(to_aabb(operation->bounds)) < min_radius)
        return formula;
      if (node.kind == FormulaNode::LEAF) return simplify_leaf(formula);
      Formula a = simplify(first ^ complement) ^ complement;
      if (operation) {
        if (a == first && a > TRUE_FORMULA) return formula;
        if (a > TRUE_FORMULA) a = proof.add_node({FormulaNode::BOUNDED, a, 0, operation, body});
        return a ^ complement;
      }
      if (a == FALSE_FORMULA) return complement;
      Formula b = simplify(second ^ complement) ^ complement;
      return a == first && b == second ? formula : proof.conjoin(a, b) ^ complement;
    }
  };

  Simplifier create_simplifier(const Cell& cell, double margin, int depth) {
    Points in_b;
    in_b.set_to_parent(make_relative_frame(bodies[1].frame, make_identity_frame()), cell.polytope);
    return {*this, cell, margin, depth, {cell.polytope.get_bounds(), in_b.get_bounds()}};
  }

  struct Choice {
    Formula literal;
    bool is_required;  // whether the formula is false without the literal
    double leaf_radius;
    double cover_radius;  // the formula is false outside a set of leaves of up to this radius
  };

  // Returns the literal at whose leaf to split. The operand that confines the formula most comes
  // first. Otherwise the larger leaf does, since a small leaf's faces would fragment a large one.
  __attribute__((noinline)) Choice choose_literal(Formula formula) const {
    const FormulaNode& node = nodes[formula / 2];
    const int complement = formula & 1;
    if (node.kind == FormulaNode::BOUNDED) return choose_literal(node.first ^ complement);
    if (node.kind == FormulaNode::LEAF) {
      const Operation& leaf = *node.operation;
      const Bounds& bounds = leaf.has_bounds ? leaf.bounds : bodies[node.body].solid->bounds;
      // Equal leaves are taken in a scattered order, which balances the partition.
      double radius = get_radius(to_aabb(bounds)) * (1 + 1e-4 * (formula / 2 * 89 % 233));
      if (leaf.kind == MESH) return {formula, false, 0, INFINITY};  // it takes the most splits
      return {formula, !complement, radius, complement ? INFINITY : radius};
    }
    Choice a = choose_literal(node.first ^ complement),
           b = choose_literal(node.second ^ complement);
    const Choice& larger = a.leaf_radius > b.leaf_radius ? a : b;
    if (complement)
      return {larger.literal, false, larger.leaf_radius, max(a.cover_radius, b.cover_radius)};
    return a.cover_radius == b.cover_radius ? larger : a.cover_radius < b.cover_radius ? a : b;
  }

  bool prove_below_plane(const Cell& cell, const Plane& plane, const Goal& goal) {
    Polytope part;
    if (!part.set_to_clipped(cell.polytope, plane)) return false;
    Link<Plane> faces = {plane, cell.faces};
    return !part.count ||
           prove_clear({geometry, part, &faces, cell.walls, ++polytope_count, remaining_work},
                       goal);
  }

  bool prove_both_sides(const Cell& cell, Splitter splitter, const Goal& goal) {
    if (!splitter.wall.leaf)
      return prove_below_plane(cell, splitter.plane, goal) &&
             prove_below_plane(cell, flip_plane(splitter.plane), goal);
    for (int side : {1, -1}) {
      Link<WallSide> walls = {{splitter.wall, side}, cell.walls};
      Cell part = {geometry, cell.polytope, cell.faces, &walls, cell.id, remaining_work};
      if (!prove_clear(part, goal)) return false;
    }
    return true;
  }

  // Returns a side of a wall of `cell` that `p` is not on, preferring a convex one, or null.
  const WallSide* find_violated_wall(const Cell& cell, dvec3 p) const {
    const WallSide* violated = nullptr;
    for (auto link = cell.walls; link; link = link->next) {
      const auto& [wall, side] = link->value;
      if (side * wall.evaluate(transform_point_to_parent(wall.leaf->frame.to_leaf, p)) <= 0)
        continue;
      violated = &link->value;
      if (side > 0 && wall.is_convex()) break;
    }
    return violated;
  }

  void search_witness(dvec3 start, double max_distance) {
    SearchPoint point = {start};
    has_witness =
        project_to_depth(geometry, bodies, {{tolerance, tolerance}, -1}, max_distance, point) &&
        is_inside_both(geometry, bodies, point.point);
  }

  // The cell is inside both solids. It is clear if it is too shallow in both, or if its walls
  // leave nothing of its polytope.
  bool prove_common_cell_clear(const Cell& cell, int depth) {
    const Goal goal = {TRUE_FORMULA, depth + 1};
    const dvec3 centre = cell.polytope.get_mean();
    const WallSide* violated = find_violated_wall(cell, centre);
    Formula is_deep = conjoin(solids[0] ^ 1, solids[1] ^ 1) ^ 1;
    undecided_cell_count++;
    if (!violated || undecided_cell_count % 64 == 16) search_witness(centre, violated ? size : 0);
    if (has_witness) return false;
    is_deep = create_simplifier(cell, tolerance, depth).simplify(is_deep);
    if (is_deep == FALSE_FORMULA) return true;
    if (is_deep != TRUE_FORMULA) {
      Splitter splitter = nodes[choose_literal(is_deep).literal / 2].splitter;
      return prove_both_sides(cell, splitter, goal);
    }
    if (!violated) return false;

    for (auto link = cell.walls; link; link = link->next)
      if (cell.is_on_side({link->value.wall, -link->value.side}, SURFACE_TOLERANCE)) return true;
    // Cut off the deepest point that is outside a convex wall, with a tangent plane.
    Plane deepest_cut;
    double max_height = 0;
    for (auto link = cell.walls; link; link = link->next) {
      const auto& [wall, side] = link->value;
      if (side < 0 || !wall.is_convex()) continue;
      auto try_point = [&, &wall = wall](dvec3 p) {
        dvec3 local = transform_point_to_parent(wall.leaf->frame.to_leaf, p);
        Plane tangent =
            wall.leaf->to_search_frame(wall.get_tangent(get_radial_direction(local), local.z));
        double height = dot(tangent.normal, p) - tangent.distance;
        if (height > max_height) max_height = height, deepest_cut = tangent;
      };
      if (&link->value == violated) try_point(centre);
      if (violated->side > 0) continue;
      for (int i = 0; i < cell.polytope.count; i++)
        if (dvec3 p = cell.polytope.points[i];
            violated->wall.evaluate(cell.localise(*violated->wall.leaf).points[i]) > 0)
          try_point(p);
    }
    if (max_height > SURFACE_TOLERANCE && cell.polytope.count < MAX_POLYTOPE_VERTICES / 2)
      return prove_below_plane(cell, deepest_cut, goal);
    return prove_both_sides(cell, cell.get_bisector(), goal);
  }

  __attribute__((noinline)) bool prove_clear(const Cell& cell, const Goal& goal) {
    const int depth = goal.depth;
    if (--remaining_work < 0 || depth > MAX_PARTITION_DEPTH) return false;
    Simplifier simplifier = create_simplifier(cell, SURFACE_TOLERANCE, depth);
    if (simplifier.simplify(goal.required_literal) == FALSE_FORMULA) return true;
    for (auto link = cell.walls; link; link = link->next)
      if (cell.is_polytope_on_side({link->value.wall, -link->value.side}, SURFACE_TOLERANCE))
        return true;
    const size_t node_count = nodes.size();
    // Leaves that are much smaller than the last splitter are classified only when one is chosen.
    simplifier.min_radius = DEFERRED_RADIUS_RATIO * goal.split_radius;
    Formula formula = goal.formula;
    Choice choice;
    do {
      pass_count++;
      formula = simplifier.simplify(formula);
      simplifier.min_radius = 0;
      if (formula > TRUE_FORMULA) choice = choose_literal(formula);
    } while (formula > TRUE_FORMULA && nodes[choice.literal / 2].pass != pass_count);
    bool is_clear = formula == FALSE_FORMULA;
    if (formula == TRUE_FORMULA) {
      is_clear = prove_common_cell_clear(cell, depth);
    } else if (!is_clear) {
      Formula required_literal = choice.is_required ? choice.literal : TRUE_FORMULA;
      is_clear = prove_both_sides(cell, nodes[choice.literal / 2].splitter,
                                  {formula, depth + 1, required_literal, choice.leaf_radius});
    }
    nodes.resize(node_count);
    return is_clear;
  }

  // The search frame is that of body 0. `box_b` is null if body 1 is a complement.
  ProofResult prove(const Aabb& box_a, const Aabb* box_b) {
    if (box_b) {
      dvec3 offset = transform_point_to_parent(bodies[1].frame, get_centre(*box_b));
      if (are_hulls_separate(geometry, bodies, offset - get_centre(box_a))) return CLEAR;
    }
    Polytope polytopes[2];
    Polytope *polytope = polytopes, *spare = polytopes + 1;
    polytope->set_to_box(box_a);
    Link<Plane> faces[12];
    int face_count = 0;
    for (int body = 0; body < (box_b ? 2 : 1); body++)
      for (int i = 0; i < 6; i++) {
        const Aabb& box = body ? *box_b : box_a;
        const Frame& frame = bodies[body].frame;
        Plane face = {frame.axes[i / 2], get_component(i & 1 ? box.low : box.high, i / 2) +
                                             dot(frame.axes[i / 2], frame.origin)};
        if (i & 1) face = flip_plane(face);
        if (body && polytope->get_heights(face).high <= 0) continue;
        faces[face_count] = {face, face_count ? faces + face_count - 1 : nullptr};
        face_count++;
        if (!body) continue;
        if (!spare->set_to_clipped(*polytope, face)) return UNDECIDED;
        swap_values(polytope, spare);
        if (!polytope->count) return CLEAR;
      }
    Cell cell = {geometry, *polytope, faces + face_count - 1, nullptr, 0, remaining_work};
    Simplifier simplifier = create_simplifier(cell, 0, 0);
    size = 4 * get_radius(simplifier.bounds[0]);
    nodes.resize(1);
    leaves.clear();
    for (int body = 0; body < 2; body++)
      solids[body] = parse_program(body, simplifier.bounds[body]);
    if (prove_clear(cell, {conjoin(solids[0], solids[1]), 0})) return CLEAR;
    return has_witness ? OVERLAPPING : UNDECIDED;
  }
};

void prove_pair(const OverlapProofParams& params, int64 i) {
  thread_local std::vector<FormulaNode> nodes;
  thread_local std::deque<PlacedLeaf> leaves;
  const SolidPair& pair = params.pairs[i];
  SearchBody bodies[2] = {make_body(params.geometry, pair.a, make_identity_frame(), false),
                          make_body(params.geometry, pair.b, pair.b_in_a, pair.is_mother)};
  OverlapProof proof = {params.geometry,
                        bodies,
                        max(params.tolerance, MIN_TOLERANCE),
                        params.work_per_part << pair.subdivision_depth,
                        nodes,
                        leaves};
  params.results[i] =
      proof.prove(params.boxes[pair.a], pair.is_mother ? nullptr : params.boxes + pair.b);
}

}  // namespace

KERNEL(overlap_proofs, OverlapProofParams, prove_pair)
