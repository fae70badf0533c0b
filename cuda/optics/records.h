// Records for photon track states, and the parameters of the transport kernel.
// Energies are in eV, wavelengths in nm, lengths in mm and times in ns.
#pragma once
#include "geometry/piece_records.h"
#include "optics/property_records.h"
#include "optics/scorer_records.h"
#include "optics/source_records.h"

// The data that is constant throughout a run.
struct TransportParams {
  GeometryTables geometry;
  FloatGeometry float_geometry;
  Optics optics;
  const EventRange* events;
  int event_count;
  int max_steps;        // for a primary and its secondaries together
  int fixed_wls_delay;  // a bit for each Shifter::index
};

enum SimulationSize { MAX_EMISSIONS = 32 };

// A photon's state, except for its position and direction, which the navigator holds.
struct Photon {
  fvec3 polarisation;  // in the current volume's frame
  float wavelength;
  double time;
  uint64 history[2];
  unsigned flag_mask;
  int point_count;
  int flag;
};

// The secondaries of one WLS absorption that have not been started.
struct Emission {
  Photon absorbed;
  dvec3 position;  // in the world frame
  int material;
  int shifter;
  int photon_count;
};

// A material's properties at one wavelength.
struct Medium {
  int material;
  float rindex;
  float slowness;     // ns per mm: 1 / group velocity; negated if it is the previous material's
  float attenuation;  // interactions of any kind per mm
};

enum SlotState { SLOT_EMPTY, SLOT_ALIVE, SLOT_ENDED };

// The state that persists between launches. A slot transports a primary and then all of its
// secondaries, so their random numbers and their order do not depend on other tracks.
struct alignas(16) TrackSlot {
  StepQuery step;  // the next step, if the state is SLOT_ALIVE
  Photon photon;
  Medium medium;
  int64 primary;      // its index among all events' primaries
  int event_index;
  unsigned draw_count;
  int step_count;
  int zero_step_count;  // consecutive steps of zero length
  int hit_count;
  int emission_count;
  int depth;
  int state;
  int record_row;  // in TrackScorer; -1 if this photon is not recorded
  int end_surface;    // the optical surface at which the track ended, or -1
  int end_placement;  // beyond the track's last boundary; -1 if its own volume or skin ended it
  float step_end_sample;  // a uniform random number for the process that ends the step
};

struct TrackStates {
  TrackSlot* slots;
  PathTable paths;      // a row for each slot
  Emission* emissions;  // (slots, MAX_EMISSIONS); null unless WLS multiplies photons
};

// The bits of a location, which packs a depth and a face. On a daughter's face, the path
// continues with that daughter.
enum LocationBits { MAX_FLOAT_DEPTH = 127, IS_ON_DAUGHTER = 128, FACE_SHIFT = 8 };

// The 64 bytes of a track that each float32 step needs. Its vectors are in its volume's frame.
struct alignas(16) FloatTrack {
  fvec3 position;
  float wavelength;
  fvec3 direction;
  unsigned primary;  // counted from the start of the batch
  fvec3 polarisation;
  unsigned draw_count;
  double time;
  int point_count;
  uint16 flag_mask;
  uint16 location;  // its depth is 0 if the primary has not been located
};

// The rest of a track, which is stored only if a scorer needs it or the track must wait.
struct alignas(16) TrackExtras {
  uint64 history[2];
  int flag;
  int end_surface;
  int end_placement;
};

// Each table has a row for each track.
struct FloatTrackStates {
  FloatTrack* tracks;
  TrackExtras* extras;
  PathTable paths;
};

// The tracks that the float32 kernel leaves to the float64 kernel, each at the start of a step.
struct SuspendedTracks {
  FloatTrackStates states;  // null if the float64 kernel transports every primary
  uint64* count;            // may exceed the capacity; the excess tracks wait in their slots
  int64 capacity;
};

struct SimulateParams {
  TransportParams transport;
  TrackQueue queue;
  TrackStates states;
  // A launch moves each track to the row of its queue entry, so that a GPU's writes are contiguous
  // and similar tracks stay close together.
  FloatTrackStates float_states;
  FloatTrackStates next_float_states;
  SuspendedTracks suspended;
  Sources sources;
  Scorers scorers;
};
