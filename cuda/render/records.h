// The parameters of the rendering kernels. Python parses this file: see geometry/records.h.
#pragma once
#include "geometry/records.h"

struct Camera {
  wvec3 eye;
  wvec3 forward;
  wvec3 right;
  wvec3 up;
  wide pixel;  // pixel size: in mm if orthographic, otherwise at unit distance
  wide near;   // t at which each ray starts
  wide focus;  // distance from the eye to the look-at point
  int orthographic;
};

// Removes the half-space dot(normal, point) > distance.
struct ClipPlane {
  wvec3 normal;
  wide distance;
};

enum Shade { MATERIAL, NORMAL, DEPTH, COST };
// MAX_CUTS limits View.cuts. A box and a wedge add up to 8 more clip planes.
enum ClipLimit { MAX_CUTS = 16, MAX_CLIP_PLANES = 24, MAX_CLIP_VOLUMES = 2 };
enum TileSize { TILE_WIDTH = 8, TILE_HEIGHT = 4 };

// Removes the convex region that is on the kept side of all its `sides`.
struct ClipVolume {
  ClipPlane sides[6];
  int side_count;
};

// An EXAMINED volume is coloured in a slice and has its overlaps painted, even if it is not DRAWN.
// The CONTAINS flags are set if any descendant has the corresponding flag.
enum AppearanceFlag { DRAWN = 1, CONTAINS_DRAWN = 2, EXAMINED = 4, CONTAINS_EXAMINED = 8 };

// The selection flags and colour of a volume. Copies of one logical volume share an entry unless a
// path pattern distinguishes them.
struct alignas(16) Appearance {
  int flags;
  int daughter_offset;  // plus a daughter's placement index gives its index in daughter_entries
  unsigned colour;      // sRGB, with red in the low byte and opacity in the high byte
};

struct AppearanceTable {
  const Appearance* entries;    // entry 0 is for the space outside the world
  const int* daughter_entries;  // indices into `entries`
};

struct Scene {
  GeometryTables geometry;
  AppearanceTable appearances;
  Camera camera;
  ClipPlane clip_planes[MAX_CLIP_PLANES];
  ClipVolume clip_volumes[MAX_CLIP_VOLUMES];
  int clip_plane_count;
  int clip_volume_count;
  int slice;  // whether only the plane at camera.focus is drawn
};

// A beam is the set of camera rays through one square of pixels. beams.cu traverses the hierarchy
// once for all of them, and lists where each ray must continue.
enum BeamLimit { MAX_BEAM_COPIES = 24, MAX_BEAM_ENTRIES = 32 };

// A placed volume that a beam may hit.
struct alignas(16) BeamCopy {
  Placement placement;  // relative to the space outside the world
  int64 mother_id;
  int appearance_index;
  int is_mother_drawn;
  float t_inside;  // all rays are inside its solid from their start to this t; 0 if they are not
};

enum CopyPart { SOLID_PART = 1, DAUGHTERS_PART = 2 };

struct alignas(16) BeamEntry {
  float t_min;  // no ray of the beam hits these parts before this
  int copy;     // index into `copies`
  int parts;    // CopyPart bits
  int root;     // for DAUGHTERS_PART: a node of the BVH over the daughters, or ~placement
};

// An oriented box around an entry, relative to the eye. It rejects most rays
// before they are transformed exactly.
struct alignas(16) BeamBox {
  fvec3 axes[3];
  Bounds bounds;
};

struct alignas(16) Beam {
  int entry_count;
  int copy_count;
  int is_empty;  // whether every ray misses every volume
  BeamEntry entries[MAX_BEAM_ENTRIES];  // sorted by t_min
  BeamBox boxes[MAX_BEAM_ENTRIES];
  BeamCopy copies[MAX_BEAM_COPIES];     // a mother precedes its daughters
};

struct BeamGrid {
  Beam* beams;     // in rows from the top; null if each ray searches the whole hierarchy
  int size_shift;  // log2 of a beam's side in pixels
  int column_count;
};

// One sample of a pixel, which postprocess.cu compares with its neighbours.
struct alignas(16) GBufferSample {
  int64 id;
  float depth;
  unsigned colour;
};

// Per-pixel layers for drawing tracks among translucent volumes. Each colour is a 24-bit integer
// stored in a float, which is exact and readable in any OpenGL version.
enum LayerCount { TRANSPARENCY_LAYERS = 3 };
struct alignas(16) LayerDepths {
  float depths[TRANSPARENCY_LAYERS];  // of the nearest translucent faces; infinity if unused
  float opaque_depth;                 // of the face that stops the ray
};
struct alignas(16) LayerColours {
  float colours[TRANSPARENCY_LAYERS];  // accumulated up to and including each layer
  float transmittance;                 // accumulated likewise, one byte per layer
};

// The image buffers, which accumulate samples.
struct Film {
  int width;
  int height;
  int sample;  // sample 0 is at the pixel's centre, and is the only one to write depth and volume
  unsigned* colour;
  float* depth;
  int64* volume;
  fvec3* sum;              // of the samples, in linear space; null for a single sample
  GBufferSample* gbuffer;  // if not null, samples are stored here for postprocess.cu
};

// The coverage of one appearance in a slice, for its legend.
struct LegendCounter {
  int is_visible;
  int area;  // counts one pixel in 16
};

// The colour of a sensor, which covers the ids [first, end) of a copy and its descendants.
struct SensorHighlight {
  int64 first;
  int64 end;
  unsigned colour;
};

enum GridMode { AS_SLICE, AS_SURFACE, AS_VOLUME };
enum PaletteSize { PALETTE_SIZE = 256 };

// The voxel whose value a pixel shows.
struct GridPick {
  dvec3 point;
  int voxel[3];
  int found;
};

// A voxel grid and its display settings.
struct GridParams {
  const float* values;  // in C order (x, y, z); NaN for an empty voxel
  int shape[3];
  dvec3 low;
  dvec3 voxels_per_mm;
  const unsigned* palette;
  int logarithmic;
  float bottom;  // the range of the colour scale; log2 of the values if `logarithmic`
  float top;
  int smooth;
  int is_clipped;    // whether clip planes and clip volumes apply to the grid
  int mode;          // a GridMode
  ClipPlane plane;   // of a slice
  float level;       // the isovalue of a surface
  float opacity;     // of a slice or a surface
  float extinction;  // of a volume, per mm at the top of the scale
  GridPick* picks;   // one per pixel, or null
};

struct RenderParams {
  Scene scene;
  Film film;
  BeamGrid beam_grid;
  int shade;
  fvec3 background_low;
  fvec3 background_high;
  int edges_only;                     // whether samples after the first skip pixels far from edges
  unsigned overlap_colour;            // 0 if overlaps are not painted
  const SensorHighlight* highlights;  // sorted by id
  int highlight_count;
  // Only general.h reads the remaining fields.
  int occlusion;
  LegendCounter* legend_counters;  // one per appearance; entry 0 counts overlaps
  LayerDepths* layer_depths;
  LayerColours* layer_colours;
  GridParams grid;
};

struct PostprocessParams {
  Film film;
  Camera camera;
  int line_width;  // in pixels
  int edges;
  int64 selected_first;  // the ids [selected_first, selected_end) are outlined
  int64 selected_end;
  unsigned outline_colour;
  unsigned overlap_colour;
};

struct PickResult {
  dvec3 point;
  fvec3 normal;  // towards the eye
  int on_section;
  int64 id;
};

struct PickParams {
  Scene scene;
  float x;  // in pixels from the centre of the image, with y upwards
  float y;
  PickResult* result;
};
