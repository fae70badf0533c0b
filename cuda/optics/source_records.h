// Records for photon sources. Wavelengths are in nm, lengths in mm and times in ns.
#pragma once
#include "events/records.h"
#include "transport/records.h"

enum GenstepKind { TORCH, CERENKOV, SCINTILLATION };
enum TorchShape {
  DISC = 1, LINE, PENCIL, CIRCLE, RECTANGLE, MARSAGLIA_SPHERE, SPHERE,
  ISOTROPIC_POINT = 101, UNIFORM_DISC,
  // sample_torch.cu generates these two, from the JSON in the TORCH_TEXT gensteps that follow.
  SAMPLED_AT_POSITION, SAMPLED_IN_VOLUMES, TORCH_TEXT
};

// `words` holds the last three rows of Opticks's layout, whose meaning depends on `kind`.
struct alignas(16) Genstep {
  int kind;
  int event_index;
  int material;
  unsigned photon_count;
  dvec3 position;
  double time;
  fvec3 step;
  float length;
  float words[3][4];
};

// The first row of an input photon, in double precision.
struct Origin {
  dvec3 position;
  double time;
};

// The result of sample_torch.cu, in the world frame.
struct SampledPhoton {
  dvec3 position;
  fvec3 direction;
  fvec3 polarisation;
  float wavelength;  // 0 if no position was found
};

struct GenstepSource {
  const Genstep* gensteps;
  const int64* first_primaries;  // (genstep_count), ascending
  int genstep_count;
  PathTable initial_paths;  // a row for each genstep
  SampledPhoton* sampled;   // a row for each primary of the batch; null if no genstep needs it
};

// Input photons, which are indexed from the start of the batch.
struct PhotonArraySource {
  const PhotonRecord* photons;  // null if the source is of another kind
  const Origin* origins;        // null if the input is float32
};

enum LightMapSize { PATH_CELLS_PER_AXIS = 32, HITS_PER_CHUNK = 64 };

// Isotropic emission in consecutive voxels, for a light map.
struct VoxelSource {
  Voxels voxels;
  SelectionTable region;       // photons are emitted in the selected copies
  const float* component_cdf;  // (materials, 2): cumulative fractions of scintillation components
  PathTable initial_paths;     // a row for each cell of a lattice of PATH_CELLS_PER_AXIS cubed
  float wavelength;            // 0 for the material's scintillation spectrum
  unsigned first_voxel;        // of this batch
  unsigned first_photon;       // among each voxel's photons
  unsigned photons_per_voxel;  // in this batch; 0 if the source is of another kind
};

// A run has one source. Input photons also have a placeholder genstep for each event, which gives
// their event_index.
struct Sources {
  GenstepSource genstep;
  PhotonArraySource array;
  VoxelSource voxel;
};
