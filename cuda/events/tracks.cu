// Compacts photon records, in which most points are unused, into the points that are drawn.
#include "events/records.h"

DEVICE bool is_used(const PhotonRecord& point) {
  const fvec3& position = point.position;
  const fvec3& direction = point.direction;
  return point.flag || point.wavelength != 0 || point.time != 0 || dot(position, position) != 0 ||
         dot(direction, direction) != 0;
}

// Returns the point's flag as a history nibble. Bit 15 marks an exit from the world.
DEVICE unsigned get_history_nibble(const PhotonRecord& point) {
  unsigned nibble = 0;
  for (unsigned bits = point.flag & 0xffff; bits && nibble < MI; bits >>= 1) nibble++;
  return nibble;
}

DEVICE void summarise_track(const TracksParams& params, const PhotonRecord* points, int64 photon) {
  int count = 1;  // the first point, if at the origin, may be all zeros
  while (count < params.point_capacity && is_used(points[count])) count++;
  if (count == 1 && !is_used(points[0])) count = 0;
  uint64 history[2] = {0, 0};
  for (int i = 0; i < min(count, 32); i++)
    history[i / 16] |= uint64(get_history_nibble(points[i])) << (4 * (i % 16));
  params.counts[photon] = count;
  params.histories[2 * photon] = history[0];
  params.histories[2 * photon + 1] = history[1];
  params.times[2 * photon] = points[0].time;
  params.times[2 * photon + 1] = points[max(count - 1, 0)].time;
}

DEVICE void pack_track(const TracksParams& params, const PhotonRecord* points, int64 photon) {
  auto encode_channel = [](float component) {
    return unsigned(255 * clamp(float(fabs(component)), 0.f, 1.f) + 0.5f);
  };
  for (int i = 0; i < params.counts[photon]; i++) {
    const PhotonRecord& point = points[i];
    fvec3 polarisation = point.polarisation;
    unsigned colour = encode_channel(polarisation.x) | encode_channel(polarisation.y) << 8 |
                      encode_channel(polarisation.z) << 16;
    params.points[params.starts[photon] + i] = {
        point.position,  point.time, colour, point.wavelength, get_history_nibble(point),
        unsigned(photon)};
  }
}

DEVICE void process_track(const TracksParams& params, int64 index) {
  const PhotonRecord* points =
      reinterpret_cast<const PhotonRecord*>(params.records) + index * params.point_capacity;
  if (params.points) pack_track(params, points, params.first + index);
  else summarise_track(params, points, params.first + index);
}

KERNEL(tracks, TracksParams, process_track)
