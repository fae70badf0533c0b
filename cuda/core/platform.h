// Macros, atomics and intrinsics that differ between the GPU and the CPU.
#pragma once

typedef unsigned short uint16;
typedef long long int64;
typedef unsigned long long uint64;
typedef REAL real;  // float or double: the precision of solid intersection

// Checks an internal invariant in the sanitizer build, and compiles to nothing otherwise.
#ifndef KERNEL_ASSERTIONS
#define KERNEL_ASSERT(condition) ((void)0)
#elif defined(__CUDACC__)
#define KERNEL_ASSERT(condition) ((condition) ? (void)0 : __trap())
#else
#include <assert.h>
#define KERNEL_ASSERT(condition) assert(condition)
#endif

#ifdef __CUDACC__

constexpr bool ON_GPU = true;
#define DEVICE __device__ __forceinline__
#define NOINLINE __device__ __noinline__
#define NO_UNROLL _Pragma("unroll 1")  // large kernels are bound by instruction fetch
#define UNROLL _Pragma("unroll")
#define UNROLL_IF_CONSTANT _Pragma("unroll")
#define INFINITY __int_as_float(0x7f800000)

// Defines the entry point `name`, which calls function(params, i) for each i in [first, end).
#ifdef OPTIX
#define KERNEL(name, Params, function)                         \
  extern "C" __global__ void __raygen__kernel() {              \
    function(get_launch_params<Params>(), get_launch_index()); \
  }
#else
#define KERNEL(name, Params, function)                                      \
  extern "C" __global__ void __launch_bounds__(BLOCK_SIZE, RESIDENT_BLOCKS) \
      name(const __grid_constant__ Params params, int64 first, int64 end) { \
    int64 index = first + int64(blockIdx.x) * BLOCK_SIZE + threadIdx.x;     \
    if (index < end) function(params, index);                               \
  }
#endif

// Each atomic operation returns the previous value.
template <class T> DEVICE T atomic_add(T& total, T increment) {
  return atomicAdd(&total, increment);
}
DEVICE uint64 atomic_set_if_zero(uint64& word, uint64 value) { return atomicCAS(&word, 0, value); }
DEVICE uint64 atomic_max(uint64& word, uint64 value) { return atomicMax(&word, value); }
DEVICE uint64 atomic_or(uint64& word, uint64 bits) { return atomicOr(&word, bits); }
DEVICE uint64 atomic_load(const volatile uint64& word) { return word; }
// Increments counters[index] and returns a unique previous value. Threads of a warp with the same
// `index` share one atomic operation.
DEVICE int reserve_index(int* counters, int index) {
#ifdef OPTIX
  return atomicAdd(counters + index, 1);
#else
  unsigned peers = __match_any_sync(__activemask(), index);
  int rank = __popc(peers & ((1u << threadIdx.x % 32) - 1));
  return __shfl_sync(peers, rank ? 0 : atomicAdd(counters + index, __popc(peers)),
                     __ffs(peers) - 1) +
         rank;
#endif
}

#ifndef OPTIX
#define WARP_FUNCTIONS
// Every thread of the warp that has not exited must make each call.
DEVICE int count_in_warp(bool condition) { return __popc(__ballot_sync(~0u, condition)); }
DEVICE void reconverge_warp() { __syncwarp(); }
// Threads of a warp that increment the same counter share one atomic operation.
DEVICE void increment_counter(uint64& counter) {
  unsigned peers = __match_any_sync(__activemask(), uint64(&counter));
  if (threadIdx.x % 32 == __ffs(peers) - 1) atomicAdd(&counter, uint64(__popc(peers)));
}

#define CACHE_HINTS  // OptiX's compiler lacks these instructions
// Loads and stores for a record that is used once per launch, so that it does not evict other data
// from the caches.
template <class T> DEVICE T load_streaming(const T& target) {
  int4 words[sizeof(T) / 16];
  UNROLL for (int i = 0; i < sizeof(T) / 16; i++)
    words[i] = __ldcs(reinterpret_cast<const int4*>(&target) + i);
  T value;
  memcpy(&value, words, sizeof(T));
  return value;
}
template <class T> DEVICE void store_streaming(T& target, const T& value) {
  int4 words[sizeof(T) / 16];
  memcpy(words, &value, sizeof(T));
  UNROLL for (int i = 0; i < sizeof(T) / 16; i++)
    __stcs(reinterpret_cast<int4*>(&target) + i, words[i]);
}
DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
#endif

DEVICE int float_as_int(float x) { return __float_as_int(x); }
DEVICE int count_bits(unsigned bits) { return __popc(bits); }
DEVICE int64 double_as_int64(double x) { return __double_as_longlong(x); }
DEVICE double int64_as_double(int64 bits) { return __longlong_as_double(bits); }

// Returns 1/x to about 1 ulp for a normal, finite x. It skips the special cases that dominate the
// cost of an IEEE division.
DEVICE float fast_inverse(float x) { return 1 / x; }
DEVICE double fast_inverse(double x) {
  double estimate;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
  double error = fma(-x, estimate, 1.0);
  return fma(estimate, fma(error, error, error), estimate);
}

#else

#include <math.h>

constexpr bool ON_GPU = false;
#define DEVICE inline __attribute__((always_inline))
#define NOINLINE inline __attribute__((noinline, flatten))
#define NO_UNROLL
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_IF_CONSTANT

// As on the GPU, a NaN in the first argument gives the second.
template <class T> DEVICE T min(T a, T b) { return a < b ? a : b; }
template <class T> DEVICE T max(T a, T b) { return a > b ? a : b; }

// Every thread calls the entry point, and takes `batch` indices at a time from the shared counter
// until it reaches `end`.
#define KERNEL(name, Params, function)                                                   \
  extern "C" __attribute__((flatten)) void name(const Params* params, int64* next_index, \
                                                int64 end, int64 batch) {                \
    for (int64 i; (i = __atomic_fetch_add(next_index, batch, __ATOMIC_RELAXED)) < end;)  \
      for (int64 last = min(i + batch, end); i < last; i++) function(*params, i);        \
  }

template <class T> DEVICE T atomic_add(T& total, T increment) {
  return __atomic_fetch_add(&total, increment, __ATOMIC_RELAXED);
}
DEVICE uint64 atomic_set_if_zero(uint64& word, uint64 value) {
  return __sync_val_compare_and_swap(&word, 0, value);
}
DEVICE uint64 atomic_load(const uint64& word) { return __atomic_load_n(&word, __ATOMIC_RELAXED); }
DEVICE uint64 atomic_max(uint64& word, uint64 value) {
  uint64 previous = atomic_load(word);
  while (previous < value && !__atomic_compare_exchange_n(&word, &previous, value, true,
                                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return previous;
}
DEVICE uint64 atomic_or(uint64& word, uint64 bits) {
  return __atomic_fetch_or(&word, bits, __ATOMIC_RELAXED);
}
DEVICE int reserve_index(int* counters, int index) { return atomic_add(counters[index], 1); }
DEVICE int count_bits(unsigned bits) { return __builtin_popcount(bits); }
template <class T> DEVICE T fast_inverse(T x) { return 1 / x; }
DEVICE int float_as_int(float x) {
  int bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}
DEVICE int64 double_as_int64(double x) {
  int64 bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}
DEVICE double int64_as_double(int64 bits) {
  double x;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
}

#endif

#ifndef WARP_FUNCTIONS
DEVICE int count_in_warp(bool condition) { return condition; }
DEVICE void reconverge_warp() {}
DEVICE void increment_counter(uint64& counter) { atomic_add(counter, uint64(1)); }
#endif

#ifndef CACHE_HINTS
template <class T> DEVICE T load_streaming(const T& target) { return target; }
template <class T> DEVICE void store_streaming(T& target, const T& value) { target = value; }
DEVICE void prefetch(const void*) {}
#endif

// Returns a * b + c. A kernel that forbids the compiler to fuse operations fuses these explicitly.
template <class T> DEVICE T multiply_add(T a, T b, T c) {
#if defined(EXPLICIT_FMA) && (defined(__CUDACC__) || defined(__FP_FAST_FMA))
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

template <class T> DEVICE T clamp(T x, T low, T high) { return min(max(x, low), high); }
template <class T> DEVICE T square(T x) { return x * x; }
template <class T> DEVICE void swap_values(T& a, T& b) {
  T previous = a;
  a = b;
  b = previous;
}
