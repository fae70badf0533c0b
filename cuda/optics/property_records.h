// Records for the optical properties of materials and surfaces.
// Energies are in eV, wavelengths in nm, lengths in mm and times in ns.
#pragma once
#include "geometry/records.h"

// Several properties sampled on the union of their knots, so that one search finds them all and
// linear interpolation between rows is exact.
struct alignas(16) Row {
  float key;
  float values[7];
};

// A guide table accelerates the search: it starts at row guides[guide + int((key - low) * scale)].
struct Table {
  int guide;  // -1 if there is no table
  int cells;
  float low;
  float scale;
};

enum BulkColumn { RINDEX, GROUPVEL, ABSLENGTH, RAYLEIGH, MIEHG, WLSABSLENGTH, WLSABSLENGTH2 };
enum ComplexColumn { REALRINDEX, IMAGINARYRINDEX };
enum SurfaceColumn {
  GAP_RINDEX, REFLECTIVITY, TRANSMITTANCE, EFFICIENCY, SPECULARSPIKECONSTANT, SPECULARLOBECONSTANT,
  BACKSCATTERCONSTANT
};

struct Spectrum {
  Table cdf;     // cumulative probability as a function of energy
  Table energy;  // the inverse of cdf
};

// A wavelength-shifting (WLS) process.
struct Shifter {
  Spectrum spectrum;
  float delay;
  float mean_photons;  // negative for exactly one
  int index;           // 0 for WLS, 1 for WLS2
};

struct Material {
  Table bulk;
  Table complex_index;
  Table reemission;  // the probability that an absorbed photon is re-emitted
  float reemission_delay;
  int has_rindex;
  Shifter shifters[2];
  Spectrum scintillation[3];
  float rise_times[3];
  float mie_forward;
  float mie_backward;
  float mie_forward_fraction;
  int error;         // 1 + index into OpticalModel.errors, reported if a photon travels in it; or 0
  int rindex_error;  // likewise, if a boundary needs its RINDEX
};

// One layer of a thin film.
struct Layer {
  Table complex_index;
  float thickness;  // nm
};

enum MeasuredTableSize {
  INCIDENT_ANGLES = 91,  // from 0 to 90 degrees
  LUT_THETA_BINS = 44, LUT_PHI_BINS = 36, LUT_BINS = 1584,
  DAVIS_MAX_DIRECTIONS = 20000
};

// The distribution of reflected directions for one finish of the LBNL look-up-table (LUT) model.
struct LutTable {
  float cdf[INCIDENT_ANGLES][LUT_BINS];  // the probability of all earlier bins; phi varies slowest
};

// Equally likely outgoing directions.
struct DavisDirections {
  int count;
  float angles[DAVIS_MAX_DIRECTIONS][2];  // the azimuth and the polar angle, in turns
};

// One finish of the DAVIS model, by angle of incidence.
struct DavisTable {
  float reflectivity[INCIDENT_ANGLES];
  DavisDirections reflected[INCIDENT_ANGLES];
  DavisDirections transmitted[INCIDENT_ANGLES];
};

struct DichroicTable {
  Table transmittance[INCIDENT_ANGLES];  // by wavelength
};

// The data that the user's Geant4 supplies. OpticalSurface::table indexes the array of its kind.
struct MeasuredTables {
  const LutTable* lut;
  const DavisTable* davis;
  const DichroicTable* dichroic;
};

enum SurfaceKind { DIELECTRIC, METAL, FILM, COATED, LUT, DAVIS, DICHROIC };
enum Paint { UNPAINTED, FRONT_PAINTED, BACK_PAINTED };

struct OpticalSurface {
  int kind;
  int paint;
  int ground;       // 0 for a polished finish
  int unified;      // 0 for the glisur model
  float spread;     // of the facet normals: sigma_alpha, or 1 - polish
  float roughness;  // SURFACEROUGHNESS, in nm
  Table properties;
  Table complex_index;  // replaces REFLECTIVITY
  int has_gap_rindex;
  int first_layer;
  int layers;
  int quantum_efficiency;  // whether EFFICIENCY refers to incident light instead of absorbed light
  int gaussian_facets;     // 0 for glisur's distribution
  int is_frustrated;       // whether light can tunnel through a coating
  int table;               // in MeasuredTables
  int detects;
  int error;  // as in Material
};

// A border surface. Those of each entered physvol are sorted by `leaving`.
struct Border {
  int leaving;
  int surface;  // ~surface for a film that is hit from behind
};

enum RegionFlag { DETECTS_ON_ENTRY = 1, IS_REPEATED = 2, IS_SENSDET = 4 };

// The optical data of one placement.
struct alignas(16) Region {
  int material;
  int flags;
  int skin;  // -1 for none
  int logical;
  int physvol;
  int first_border;
  int borders;
  int copy;
  int64 sensor_offset;  // the sum along a path is the sensor index
};

// Bits of the OPTICS macro, which select the code that a geometry, source and scorers need.
enum OpticsFeature {
  USES_ROUGH = 1, USES_COMPLEX = 2, USES_FILMS = 4, USES_SHIFTERS = 8, USES_MIRRORED = 16,
  USES_LIGHT_MAP = 32, USES_VOXEL_SCORES = 64, USES_DEFERRED_ERRORS = 128, USES_COATED = 256,
  USES_LUT = 512, USES_DAVIS = 1024, USES_DICHROIC = 2048
};

struct Optics {
  const Region* regions;
  const Material* materials;
  const OpticalSurface* surfaces;
  const Border* borders;
  const Layer* layers;
  const Row* rows;
  const int* guides;
  SelectionTable sensors;  // the selected copies detect on entry
  Table planck;
  MeasuredTables measured;
};

// A query for the optical surface between each of several pairs of placement paths.
struct SurfaceQueryParams {
  GeometryTables geometry;
  Optics optics;  // only the regions and borders are read
  int* paths;  // (pairs, 2, path_stride): the path being exited, then the one being entered
  const int* depths;  // (pairs, 2)
  int path_stride;
  int* surfaces;  // the index of each pair's surface, or -1
};
