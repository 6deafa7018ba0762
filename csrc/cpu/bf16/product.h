// The matrix product in bf16, one block of 32 x 32 fp32 sums at a time. AMX and the vdpbf16ps
// instruction both multiply pairs of neighbouring elements, so they share every layout.
#pragma once

#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace dn::DN_TARGET::blocked {

constexpr int BLOCK = 32;           // bf16 in a cache line; also the rows and the columns of a block
constexpr int STEP = BLOCK * BLOCK;  // elements of each operand in one step of a product

// Step i multiplies the 32 x 32 elements at left + offsets[i], row by row, with those at
// right + i * STEP, which are 16 rows of 32 pairs.
struct Operands {
    const bf16* left;
    const int64_t* offsets;
    const bf16* right;
    int steps;
    // Zeros fill a layer's last block of channels, and a multiplier may skip them. The sums past
    // `rows` and `columns` are then not set. The last `short_steps` have only `short_depth` terms.
    int rows = BLOCK, columns = BLOCK;
    int short_steps = 0, short_depth = BLOCK;
};

// How many of a layer's channels are in one of its blocks.
DN_INLINE int used_of(int channels, int block) { return least(BLOCK, channels - block * BLOCK); }
DN_INLINE int used_of_last(int channels) { return (channels - 1) % BLOCK + 1; }

// Memory that is needed next. Each step of a product asks the second-level cache for some lines of it.
struct Prefetch {
    const bf16* start = nullptr;
    int lines = 0;

    DN_INLINE void advance() {
        for (int i = 0; i < lines; ++i, start += BLOCK) _mm_prefetch(start, _MM_HINT_T1);
    }
};

struct Multiplier {
    void (*begin)();  // a thread calls these round its products
    void (*end)();
    void (*multiply)(const Operands&, Prefetch, float* sums);
    int64_t cache_bytes;  // the second-level cache of a core that has these instructions
    int narrowest;        // channels: a layer with fewer takes as long
};

extern const Multiplier AMX, DOT_PRODUCT;

// Cache-aligned scratch.
class Halves {
  public:
    explicit Halves(int64_t size) : memory(Floats::unset(ceil_div(size, 2))) {}
    bf16* data() const { return reinterpret_cast<bf16*>(memory.data()); }

  private:
    Floats memory;
};

// A line is 32 bf16.
using Line = __m512i;

DN_INLINE uint32_t first_of_line(int count) { return count >= BLOCK ? ~0u : (1u << most(count, 0)) - 1; }
DN_INLINE Line load_line(const bf16* p) { return _mm512_loadu_si512(p); }
DN_INLINE void put_line(bf16* p, Line line) { _mm512_storeu_si512(p, line); }
DN_INLINE Line rounded(Vec low, Vec high) { return Line(_mm512_cvtne2ps_pbh(high, low)); }

// The 16 pairs (a[i], b[i]) of one half of two lines.
DN_INLINE Line paired(Line a, Line b, int half) {
    const Ints places = lane_numbers() + LANES * half;
    return _mm512_permutex2var_epi16(a, Line(places | (places + BLOCK) << 16), b);
}

// Transposes 16 x 16 pairs. Each round swaps the corners of squares half the size of the last.
DN_INLINE void transpose(Line (&rows)[LANES]) {
#pragma GCC unroll 4
    for (int size = LANES / 2; size > 0; size /= 2) {
        const Ints lanes = lane_numbers(), upper = (lanes & size) != 0 ? lanes + (LANES - size) : lanes;
#pragma GCC unroll 16
        for (int i = 0; i < LANES; ++i) {
            if (i & size) continue;
            const Line a = rows[i], b = rows[i + size];
            rows[i] = _mm512_permutex2var_epi32(a, Line(upper), b);
            rows[i + size] = _mm512_permutex2var_epi32(a, Line(upper + size), b);
        }
    }
}

}  // namespace dn::DN_TARGET::blocked
