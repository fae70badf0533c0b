// Operations on bit masks.
#pragma once
#include "core/platform.h"

#ifdef __CUDACC__
DEVICE int find_lowest_bit(unsigned bits) { return __ffs(bits) - 1; }
DEVICE int get_bit_length(unsigned bits) { return 32 - __clz(bits); }
#else
DEVICE int find_lowest_bit(unsigned bits) { return __builtin_ctz(bits); }
DEVICE int get_bit_length(unsigned bits) { return bits ? 32 - __builtin_clz(bits) : 0; }
#endif

// Returns a mask of the lowest `count` bits, from 0 to 32.
DEVICE unsigned make_low_mask(int count) { return unsigned((1ull << count) - 1); }

// Calls visit(index) for each set bit, from the lowest.
template <class Visit> DEVICE void for_each_bit(unsigned bits, Visit visit) {
  NO_UNROLL for (; bits; bits &= bits - 1)
    visit(find_lowest_bit(bits));
}
