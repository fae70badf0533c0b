// The physics of a photon's steps, from its creation to its fate. exact_stepper.h and
// float_stepper.h add the navigation.
#pragma once
#include "navigation/exact_faces.h"
#include "optics/bulk.h"
#include "optics/scorers.h"
#include "optics/sources.h"
#include "optics/surfaces.h"
#include "transport/paths.h"
#include "transport/track_queue.h"

constexpr float MIN_EXIT_COSINE = 1e-6f;
constexpr float MAX_FREE_PATH = 1e16f;  // a photon that finds no boundary within it is LOST
// The float32 kernel suspends a track before it can have secondaries.
constexpr bool HAS_EMISSION_STACK = sizeof(Navigator::Coordinate) == sizeof(double);

struct StepSample {
  float free_path;
  float u;  // a uniform random number for the process that ends the step
};

struct BoundaryOutcome {
  int flag;
  bool crosses;
};

DEVICE int get_depth(int location) { return location & MAX_FLOAT_DEPTH; }

DEVICE FaceReference unpack_face(int location, const int* path) {
  return {location >> FACE_SHIFT,
          location & IS_ON_DAUGHTER ? path[get_depth(location) + 1] : NO_ITEM};
}

// A view that joins the run's parameters to one track slot and its navigator.
struct PhotonStepper {
  const SimulateParams& params;
  int64 slot_index;
  TrackSlot& slot;
  Navigator navigator;
  int* spare_path;  // for the far side of a boundary, which the photon may not cross
  MediumCache medium_cache;
  RandomBuffer random_buffer;

  DEVICE const Optics& get_optics() const { return params.transport.optics; }
  DEVICE const Material& get_material() const {
    return get_optics().materials[slot.medium.material];
  }
  DEVICE Emission* get_emissions() const {
    return params.states.emissions + slot_index * MAX_EMISSIONS;
  }

  DEVICE RandomStream get_random_stream() {
    EventRange event = params.transport.events[slot.event_index];
    int64 stream_id = is_light_map(params) ? get_voxel_stream_id(params, slot.primary)
                                           : slot.primary - event.first_primary;
    return {event.seed, event.event_number, stream_id, slot.draw_count, random_buffer};
  }

  DEVICE PhotonBasis get_basis() const {
    return {navigator.ray.direction.as<float>(), slot.photon.polarisation};
  }

  DEVICE void set_basis(PhotonBasis basis) {
    navigator.ray.direction = normalise(basis.direction).as<Navigator::Coordinate>();
    slot.photon.polarisation = basis.polarisation;
  }

  DEVICE void update_medium() {
    int material = get_region(get_optics(), navigator, navigator.depth).material;
    slot.medium = medium_cache.get_medium(get_optics(), material, slot.photon.wavelength);
  }

  // `error` is a reference so that it is not loaded unless the geometry has deferred errors.
  DEVICE void report_error(const int& error) {
    if (uses(USES_DEFERRED_ERRORS) && error) atomic_set_if_zero(*params.queue.error, uint64(error));
  }

  // The chord of a curved step can enter an opaque neighbour. That is not an error in the input, so
  // such photons are not counted.
  DEVICE void count_primary_without_rindex(int flag) {
    const Material& material = get_material();
    if (material.has_rindex) return;
    if (flag == TO || is_light_map(params) ||
        (flag == SI && has_table(material.scintillation[0].energy)))
      atomic_add(params.scorers.fates.births_without_rindex[slot.medium.material], uint64(1));
  }

  // Resets the slot for the primary `slot.primary`, and generates it.
  DEVICE Primary begin_primary() {
    random_buffer.remaining = 0;
    slot.draw_count = slot.step_count = slot.hit_count = 0;
    slot.record_row = find_record_row(params.scorers.tracks, slot.primary);
    int genstep_index = find_genstep(params, slot.primary);
    slot.event_index =
        is_light_map(params) ? 0 : params.sources.genstep.gensteps[genstep_index].event_index;
    RandomStream random = get_random_stream();
    Primary primary = generate_primary(params, slot.primary, genstep_index, random);
    slot.photon = {{0, 0, 0}, primary.wavelength, primary.time};
    return primary;
  }

  // Starts the track of `primary`, at which the navigator is located. Returns its first flag.
  DEVICE int begin_track(const Primary& primary) {
    slot.end_surface = slot.end_placement = NO_ITEM;
    slot.photon.polarisation = navigator.rotate_from_ancestor(0, primary.basis.polarisation);
    if (primary.flag == INVALID) return INVALID;
    if (navigator.depth == 0) return OUTSIDE;
    if (is_light_map(params) && primary.flag == SI &&
        !sample_voxel_emission(params, slot, navigator, get_random_stream()))
      return OUTSIDE;
    update_medium();
    count_primary_without_rindex(primary.flag);
    return primary.flag;
  }

  // The photon continues as the first secondary, and any others are pushed on the emission stack.
  DEVICE int absorb_in_shifter(int shifter_index, PhotonBasis& basis, RandomStream& random) {
    KERNEL_ASSERT(shifter_index == 0 || shifter_index == 1);
    const Shifter& shifter = get_material().shifters[shifter_index];
    int photon_count =
        sample_wls_photon_count(get_optics(), shifter, slot.photon.wavelength, random);
    if (!photon_count) return AB;
    if (HAS_EMISSION_STACK && photon_count > 1) {
      if (slot.emission_count == MAX_EMISSIONS) return CAPPED;
      get_emissions()[slot.emission_count++] = {
          slot.photon, navigator.get_world_ray().origin.as<double>(), slot.medium.material,
          shifter_index, photon_count - 1};
    }
    basis = sample_wls_emission(params.transport, shifter, slot.photon, random);
    return RE;
  }

  DEVICE int sample_process(float u) const {
    return sample_bulk_process(get_optics(), slot.medium, slot.photon.wavelength, u);
  }

  // Applies the process with the BulkColumn `process`, and returns its flag.
  DEVICE int interact_in_bulk(int process) {
    const Material& material = get_material();
    RandomStream random = get_random_stream();
    PhotonBasis basis = get_basis();
    int flag = SC;
    if (process == RAYLEIGH) basis = sample_rayleigh(basis, random);
    else if (process == MIEHG) basis = sample_mie(material, basis, random.draw());
    else if (process == ABSLENGTH)
      flag = sample_reemission(get_optics(), material, slot.photon, basis, random) ? RE : AB;
    else if (uses(USES_SHIFTERS)) flag = absorb_in_shifter(process - WLSABSLENGTH, basis, random);
    if (!is_final(flag)) set_basis(basis);
    if (flag == RE) update_medium();
    return flag;
  }

  // Applies the boundary process to `basis`, in the frame of the current volume, and returns its
  // flag. `normal` faces the photon, and `u` is a uniform random number.
  DEVICE int interact_at_boundary(const SurfaceMatch& match, const Medium& next_medium,
                                  bool enters_sensor, fvec3 normal, float u, PhotonBasis& basis) {
    const Optics& optics = get_optics();
    const Material& material = get_material();
    if (match.surface != NO_SURFACE) report_error(optics.surfaces[match.surface].error);
    if (!material.has_rindex) return enters_sensor ? BT : SA;
    const OpticalSurface* surface =
        match.surface == NO_SURFACE ? nullptr : optics.surfaces + match.surface;
    if (surface && lacks_gap_rindex(*surface)) return SA;
    if (!surface || needs_far_rindex(*surface)) {
      if (next_medium.material == slot.medium.material &&
          (!surface || is_ignored_between_equal_materials(*surface)))
        return BT;
      report_error(optics.materials[next_medium.material].rindex_error);
      if (!optics.materials[next_medium.material].has_rindex) return enters_sensor ? BT : SA;
    }
    if (!surface) {
      Fresnel fresnel(basis, normal, slot.medium.rindex, next_medium.rindex);
      bool is_transmitted = fresnel.is_transmitted(u);
      basis = is_transmitted ? fresnel.get_transmitted(basis, normal)
                             : fresnel.get_reflected(basis, normal);
      return is_transmitted ? BT : BR;
    }
    float wavelength = slot.photon.wavelength;
    Complex incident_index = {slot.medium.rindex, 0};
    if (uses(USES_COMPLEX) && has_table(material.complex_index))
      incident_index = look_up_complex_index(optics, material.complex_index, wavelength);
    RandomStream random = get_random_stream();
    BoundaryInteraction interaction = {optics,
                                       *surface,
                                       random,
                                       wavelength,
                                       basis,
                                       normal,
                                       slot.medium.rindex,
                                       next_medium.rindex,
                                       look_up(optics, surface->properties, HC / wavelength)};
    int flag = interaction.sample_outcome(incident_index, match.is_from_behind);
    basis = interaction.basis;
    return flag;
  }

  // Moves the photon and its vectors into the volume of `far_side`. `common_level` is the deepest
  // level that both paths have in common.
  DEVICE void enter_volume(const Navigator& far_side, int common_level) {
    auto direction = far_side.rotate_from_ancestor(
        common_level, navigator.rotate_to_ancestor(common_level, navigator.ray.direction));
    slot.photon.polarisation = far_side.rotate_from_ancestor(
        common_level, navigator.rotate_to_ancestor(common_level, slot.photon.polarisation));
    if (far_side.path != navigator.path)
      copy_path(navigator.path, far_side.path, common_level + 1, far_side.depth);
    navigator.depth = far_side.depth;
    navigator.ray = {far_side.ray.origin, direction};
  }

  DEVICE Medium get_far_medium(const Navigator& far_side) {
    int material = get_region(get_optics(), far_side, far_side.depth).material;
    if (material == slot.medium.material) return slot.medium;
    return medium_cache.get_medium(get_optics(), material, slot.photon.wavelength);
  }

  // Ends a step at the boundary with the volume of `far_side`, and enters that volume if the photon
  // crosses. `normal` faces the photon, and `u` is a uniform random number.
  DEVICE BoundaryOutcome reach_boundary(const Navigator& far_side, int common_level, fvec3 normal,
                                        float u) {
    const Optics& optics = get_optics();
    Medium next_medium = get_far_medium(far_side);
    SurfaceMatch match = find_surface(optics, navigator, far_side);
    bool enters_sensor = detects_on_entry(optics, far_side, match);
    PhotonBasis basis = get_basis();
    int flag = interact_at_boundary(match, next_medium, enters_sensor, normal, u, basis);
    float cosine = dot(basis.direction, normal);
    // Only at a rough or painted boundary can the direction contradict the flag.
    bool crosses = fabs(cosine) > MIN_EXIT_COSINE ? cosine < 0 : flag == BT;
    const OpticalSurface* surface =
        match.surface == NO_SURFACE ? nullptr : optics.surfaces + match.surface;
    if (surface && delays_speed_change(*surface)) next_medium.slowness = -slot.medium.slowness;
    if (fabs(cosine) < MIN_EXIT_COSINE && !(surface && allows_tangent_exit(*surface)))
      basis.direction = basis.direction + (crosses ? -2 : 2) * MIN_EXIT_COSINE * normal;
    if (is_final(flag)) crosses = flag == SD && !match.belongs_to_near_side;
    else if (crosses && enters_sensor) flag = SD;
    else set_basis(basis);
    if (is_final(flag)) {
      slot.end_surface = match.surface == NO_SURFACE ? NO_ITEM : match.surface;
      bool is_own_surface = match.surface != NO_SURFACE && match.belongs_to_near_side;
      slot.end_placement = is_own_surface ? NO_ITEM : far_side.path[far_side.depth];
    }
    if (crosses) {
      enter_volume(far_side, common_level);
      slot.medium = next_medium;
    }
    return {flag, crosses};
  }

  // Accounts for a step of `length` mm from the navigator's ray, which the caller then advances.
  DEVICE void travel(Navigator::Coordinate length) {
    score_step(params.scorers, slot, navigator, length);
    slot.photon.time += length * fabs(slot.medium.slowness);
    if (uses(USES_COATED | USES_DICHROIC) && slot.medium.slowness < 0) update_medium();
  }

  // Appends `flag`, unless it is 0, to the history. Returns whether the photon survives.
  DEVICE bool record_step(int flag) {
    NO_UNROLL for (;; flag = CAPPED) {
      if (flag) {
        append_flag(slot.photon, flag);
        record_point(params, slot, navigator);
      }
      if (is_final(flag)) return false;
      if (slot.step_count++ < params.transport.max_steps) return true;
    }
  }

  DEVICE StepSample sample_step() {
    report_error(get_material().error);
    Uniforms u = get_random_stream().draw();
    return {sample_exponential(u.a) / slot.medium.attenuation, u.b};
  }

  // Restores the slot from `track` and `extras`, except for its position and direction.
  DEVICE void unpack_track(const FloatTrack& track, const TrackExtras& extras) {
    const TransportParams& transport = params.transport;
    slot.primary = params.queue.first_primary + track.primary;
    slot.event_index = find_event(transport.events, transport.event_count, slot.primary);
    slot.record_row = find_record_row(params.scorers.tracks, slot.primary);
    slot.draw_count = track.draw_count;
    slot.step_count = track.point_count;
    slot.hit_count = 0;
    slot.photon = {
        track.polarisation, track.wavelength,  track.time, {extras.history[0], extras.history[1]},
        track.flag_mask,    track.point_count, extras.flag};
    slot.end_surface = extras.end_surface;
    slot.end_placement = extras.end_placement;
    navigator.depth = get_depth(track.location);
    random_buffer.remaining = 0;
  }
};
