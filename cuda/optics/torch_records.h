// Records for the torches that a separate kernel samples: cones, spectra, volumes and surfaces.
// Lengths are in mm.
#pragma once
#include "optics/source_records.h"

// What a trial draws in a cell: see cell_sampling.h.
enum CellMethod { CELL_POINTS, CELL_CHORDS, CELL_CROSSINGS };

// Equal boxes that cover the emitting part of one logical volume.
struct CellCover {
  Frame frame;   // of the boxes, in the volume's frame
  dvec3 size;    // of each box
  double bound;  // on the measure of a line through a box
  int method;
  int volume;
  int material;
  int first_cell;
  int cell_count;
};

struct CellTables {
  const CellCover* covers;
  const dvec3* corners;  // the low corner of each cell, in the frame of its cover
};

enum SurveyStage { CLASSIFY_CELLS, MEASURE_TRIALS };

struct SurveyCellsParams {
  GeometryTables geometry;
  CellTables cells;
  int stage;
  const int* cover_indices;  // for each cell to classify, or for each trial
  double* results;           // for each, two numbers: see survey_cells.cu
};

// A node is a set of copies of one volume, whose selected descendants are alike. Each branch leads
// to one of its daughters or, with placement -1, to the node's own cover.
struct BranchRange {
  int first;
  int count;
};

struct Branch {
  int placement;
  int target;  // the index of a node, or of a cover
};

// The selected copies, as a tree whose root is the last node: the space outside the world.
struct EmissionTree {
  CellTables cells;
  const BranchRange* nodes;  // null for a torch with a position
  const Branch* branches;
  const double* branch_cdf;  // the probability of the node's earlier branches
  int root;
};

// An interval of energy (eV) or wavelength (nm), over which the intensity changes linearly.
struct SpectrumSegment {
  float ends[2];
  float intensities[2];
};

struct TorchSpectra {
  const SpectrumSegment* segments;
  const double* cdf;   // the probability of the spectrum's earlier segments
  const int* offsets;  // spectrum i has the segments [offsets[i], offsets[i + 1])
  int is_by_energy;
  int is_by_material;  // otherwise there is one spectrum
};

struct SampleTorchParams {
  GeometryTables geometry;
  GenstepSource source;
  const EventRange* events;
  int64 batch_start;    // the primary in row 0 of source.sampled
  int64 first_primary;  // the kernel samples [first_primary, end_primary)
  int64 end_primary;
  int64 thread_count;
  int torch_index;      // only gensteps that store it in words[0][0] are sampled
  EmissionTree tree;
  TorchSpectra spectra;
  fvec3 axis;
  fvec3 polarisation;  // zero for a random one
  float radius;
  float max_versine;  // 1 - cos(half angle)
  int is_lambertian;
  int is_inward;
  uint64* missed_count;  // the estimated number of photons that too low a bound has misplaced
};
