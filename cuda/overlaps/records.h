// The parameters of the overlap kernels. Python parses this file: see geometry/records.h.
#pragma once
#include "geometry/records.h"

// An axis-aligned box in float64. Unlike Bounds, it is not padded.
struct Aabb {
  dvec3 low;
  dvec3 high;
};

// A daughter placement and its mother volume.
struct MotherDaughterPair {
  int mother;
  int placement;
  int checks_siblings;  // set for only one of the volumes that share these daughters
};

struct CandidatePair {
  int mother_daughter;
  int sibling;  // a placement index; -1 pairs the daughter with its mother
};

struct OverlapPairsParams {
  GeometryTables geometry;
  const Aabb* boxes;  // bounds of each volume's solid
  const MotherDaughterPair* mother_daughter_pairs;
  double min_depth;      // if negative, lists the pairs that are within this distance
  CandidatePair* pairs;  // unordered
  uint64* count;         // may exceed `capacity`
  int64 capacity;
};

// The solids of volumes `a` and `b`. With `is_mother`, `b` represents the complement of its solid.
struct SolidPair {
  Frame b_in_a;
  int a;
  int b;
  int is_mother;
  int subdivision_depth;  // the search region is split into 2^subdivision_depth parts
};

enum ProofResult { UNDECIDED, CLEAR, OVERLAPPING };

struct OverlapProofParams {
  GeometryTables geometry;
  const Aabb* boxes;
  const SolidPair* pairs;
  double tolerance;
  int64 work_per_part;  // about the number of leaves that may be classified
  int* results;         // of ProofResult
};

struct PairPart {
  int pair;
  int part;
};

// The result for one part, in the frame of `a`.
struct OverlapResult {
  dvec3 point;
  dvec3 normal;    // of a face of one of the two solids
  double depth;    // 0 if they do not overlap
  double width;    // diameter of a ball around `point` that lies in both
  double gap;      // infinity if it exceeds gap_width, or was not requested
  double spacing;  // of the start points; 0 if bounds or convexity decided the result
  int start_count;
};

struct OverlapParams {
  GeometryTables geometry;
  const Aabb* boxes;
  const SolidPair* pairs;
  const PairPart* parts;
  double tolerance;
  double gap_width;  // the largest gap to measure; negative for none
  OverlapResult* results;
  int stride;  // one thread in every `stride` searches a part
};
