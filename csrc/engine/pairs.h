// Two bf16 numbers in the place of each float of a matrix product's A and B, which halves its steps.
// Compilers use bf16's instructions only where told to, so the rest runs on any AVX-512.
#pragma once

#include "cpu/vec.h"

namespace dn::DN_TARGET::engine {

#if defined(__AVX512BF16__)
constexpr bool HAS_PAIRS = true;
DN_INLINE Vec add_pairs(Vec sum, Vec a, Vec b) { return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b)); }
#else
constexpr bool HAS_PAIRS = false;
DN_INLINE Vec add_pairs(Vec sum, Vec, Vec) { return sum; }
#endif

// Rounds `count` numbers, which then take half as many floats.
DN_INLINE void put_pairs(float* to, Vec values, int count) { put(reinterpret_cast<bf16*>(to), values, count); }

}  // namespace dn::DN_TARGET::engine
