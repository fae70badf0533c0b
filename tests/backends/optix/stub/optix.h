// A stub of the OptiX device API, for testing the traversal code on a CPU. A trace tests every
// instance or triangle in float32, in an order that is unrelated to distance.
#pragma once
#include <math.h>

#define __global__
#define __device__
#define __constant__

struct float3 { float x, y, z; };
struct uint3 { unsigned x, y, z; };
constexpr int OPTIX_RAY_FLAG_DISABLE_CLOSESTHIT = 8;

extern "C" void __intersection__solve(), __intersection__filter(), __intersection__queue(),
    __anyhit__triangle();

namespace stub {
struct Instance {
  float transform[3][4];
  unsigned id, hit_group, visibility, flags;
  long handle, padding;
};
struct Structure {
  const Instance* instances;  // exactly one of the two pointers is set
  const float3* corners;
  long count;
};
struct Trace {
  float3 origin, direction;
  float t_min, t_max;
  unsigned item, payload[4];
  bool is_ignored;
};
inline Trace current;

inline float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline float3 cross(float3 a, float3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

inline bool intersects(const Instance& instance, float3 origin, float3 direction) {
  auto column = [&](int j) {
    return float3{instance.transform[0][j], instance.transform[1][j], instance.transform[2][j]};
  };
  float t_min = current.t_min, t_max = current.t_max;
  for (int j = 0; j < 3; j++) {
    float scale = 1 / dot(column(j), column(j));
    float o = (&current.origin.x)[j] = (dot(column(j), origin) - dot(column(j), column(3))) * scale;
    float d = (&current.direction.x)[j] = dot(column(j), direction) * scale;
    t_min = fmaxf(t_min, fminf((-1 - o) / d, (1 - o) / d));
    t_max = fminf(t_max, fmaxf((-1 - o) / d, (1 - o) / d));
    if (t_min > t_max) return false;
  }
  return true;
}

inline bool intersects(const float3* corner, float3 origin, float3 direction) {
  float sides[3];
  for (int j = 0; j < 3; j++)
    sides[j] = dot(corner[j] - origin, cross(corner[(j + 1) % 3] - corner[j], direction));
  float3 normal = cross(corner[1] - corner[0], corner[2] - corner[0]);
  float t = dot(normal, corner[0] - origin) / dot(normal, direction);
  return sides[0] * sides[1] > 0 && sides[1] * sides[2] > 0 &&
         t > current.t_min && t < current.t_max;
}
}  // namespace stub

inline void optixTrace(unsigned long long handle, float3 origin, float3 direction, float t_min,
                       float t_max, float, int, int, int, int, int, unsigned a, unsigned b,
                       unsigned c, unsigned d) {
  using namespace stub;
  void (*const programs[])() = {INTERSECTIONS};
  const Structure& structure = *reinterpret_cast<const Structure*>(handle);
  current = {origin, direction, t_min, t_max, 0, {a, b, c, d}};
  for (long step = 0; step < structure.count; step++) {
    long i = step * 1000003 % structure.count;
    if (structure.instances && intersects(structure.instances[i], origin, direction)) {
      current.item = structure.instances[i].id;
      programs[structure.instances[i].hit_group]();
    } else if (structure.corners && intersects(structure.corners + 3 * i, origin, direction)) {
      current.item = i, current.is_ignored = false;
      __anyhit__triangle();
      if (!current.is_ignored) return;
    }
  }
}

extern "C" void __continuation_callable__cross(struct MeshQuery*);
template <class, class Query> void optixContinuationCall(int, Query query) {
  __continuation_callable__cross(query);
}

inline uint3 optixGetLaunchIndex() { return {}; }
inline unsigned optixGetPayload_0() { return stub::current.payload[0]; }
inline unsigned optixGetPayload_1() { return stub::current.payload[1]; }
inline unsigned optixGetPayload_2() { return stub::current.payload[2]; }
inline unsigned optixGetPayload_3() { return stub::current.payload[3]; }
inline unsigned optixGetInstanceId() { return stub::current.item; }
inline unsigned optixGetPrimitiveIndex() { return stub::current.item; }
inline float3 optixGetObjectRayOrigin() { return stub::current.origin; }
inline float3 optixGetObjectRayDirection() { return stub::current.direction; }
inline float optixGetRayTmin() { return stub::current.t_min; }
inline float optixGetRayTmax() { return stub::current.t_max; }
inline void optixReportIntersection(float t, int) { stub::current.t_max = t; }
inline void optixIgnoreIntersection() { stub::current.is_ignored = true; }
