#include "cpu/bf16/product.h"

namespace dn::DN_TARGET::blocked {
namespace {

// GCC's tile intrinsics do not tell the optimiser that they touch memory, so these are assembly.
#define DN_TILE_LOAD(tile, from, stride) asm volatile("tileloadd (%0,%1,1), %%tmm" #tile ::"r"(from), "r"(int64_t(stride)) : "memory")
#define DN_TILE_STREAM(tile, from, stride) asm volatile("tileloaddt1 (%0,%1,1), %%tmm" #tile ::"r"(from), "r"(int64_t(stride)) : "memory")
#define DN_TILE_STORE(tile, to) asm volatile("tilestored %%tmm" #tile ", (%0,%1,1)" ::"r"(to), "r"(int64_t(128)) : "memory")
#define DN_TILE_ADD(sum, left, right) asm volatile("tdpbf16ps %%tmm" #right ", %%tmm" #left ", %%tmm" #sum ::)

struct alignas(64) TileShapes {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

void configure_tiles() {
    static constexpr TileShapes shapes;
    asm volatile("ldtilecfg %0" ::"m"(shapes));
}

void release_tiles() { asm volatile("tilerelease"); }

// Tiles 0 to 3 are the block's quarters, 4 and 5 the left operand's halves, and 6 and 7 the right's.
void multiply_tiles(const Operands& operands, Prefetch prefetch, float* sums) {
    constexpr int CACHED_STEPS = 12;  // a longer right operand would only push the left out of the cache
    const bf16 *lefts = operands.left, *rights = operands.right;
    const int64_t *offsets = operands.offsets, steps = operands.steps;
    asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
    for (int64_t step = 0; step < steps; ++step) {
        const bf16 *left = lefts + offsets[step], *right = rights + step * STEP;
        // All loads come first, which is a tenth faster when the core's other thread is busy.
        DN_TILE_LOAD(4, left, 64);
        if (steps > CACHED_STEPS) {
            DN_TILE_STREAM(6, right, 128);
            DN_TILE_STREAM(7, right + BLOCK, 128);
        } else {
            DN_TILE_LOAD(6, right, 128);
            DN_TILE_LOAD(7, right + BLOCK, 128);
        }
        DN_TILE_LOAD(5, left + STEP / 2, 64);
        DN_TILE_ADD(0, 4, 6);
        DN_TILE_ADD(1, 4, 7);
        DN_TILE_ADD(2, 5, 6);
        DN_TILE_ADD(3, 5, 7);
        prefetch.advance();
    }
    DN_TILE_STORE(0, sums);
    DN_TILE_STORE(1, sums + LANES);
    DN_TILE_STORE(2, sums + STEP / 2);
    DN_TILE_STORE(3, sums + STEP / 2 + LANES);
}

// Sixteen sums are in flight, which covers two units with a latency of six. The right operand is
// taken DEPTH steps at a time, so that it stays in the first-level cache for all the rows.
template <int VECTORS>
void multiply_columns(const Operands& operands, Prefetch prefetch, float* out) {
    constexpr int SUMS = 16, ROWS = SUMS / VECTORS, DEPTH = 6;
    const int64_t steps = operands.steps, whole_steps = steps - operands.short_steps;
    for (int64_t first = 0; first < most<int64_t>(steps, 1); first += DEPTH)
        for (int top = 0; top < operands.rows; top += ROWS) {
            const auto place = [=](int i) DN_LAMBDA { return out + (top + i / VECTORS) * BLOCK + i % VECTORS * LANES; };
            const uint16_t started = first ? 0xffff : 0;
            Vec sums[SUMS];
#pragma GCC unroll 16
            for (int i = 0; i < SUMS; ++i) sums[i] = _mm512_maskz_loadu_ps(started, place(i));
            for (int64_t step = first; step < least(first + DEPTH, steps); ++step) {
                const bf16 *left = operands.left + operands.offsets[step] + top * BLOCK, *right = operands.right + step * STEP;
                const bf16* end = left + (step < whole_steps ? BLOCK : operands.short_depth);
                do {
                    __m512bh columns[VECTORS];
#pragma GCC unroll 2
                    for (int i = 0; i < VECTORS; ++i) columns[i] = __m512bh(load_line(right + i * BLOCK));
#pragma GCC unroll 16
                    for (int i = 0; i < SUMS; ++i) {
                        int32_t pair;
                        std::memcpy(&pair, left + i / VECTORS * BLOCK, sizeof pair);
                        sums[i] = _mm512_dpbf16_ps(sums[i], columns[i % VECTORS], __m512bh(_mm512_set1_epi32(pair)));
                    }
                    right += 2 * BLOCK;
                } while ((left += 2) < end);
                if (top == 0) prefetch.advance();
            }
#pragma GCC unroll 16
            for (int i = 0; i < SUMS; ++i) put(place(i), sums[i]);
        }
}

void multiply_pairs(const Operands& operands, Prefetch prefetch, float* out) {
    (operands.columns > LANES ? multiply_columns<2> : multiply_columns<1>)(operands, prefetch, out);
}

void nothing() {}

}  // namespace

const Multiplier AMX = {configure_tiles, release_tiles, multiply_tiles, 2 << 20, BLOCK};
const Multiplier DOT_PRODUCT = {nothing, nothing, multiply_pairs, 1 << 20, LANES};

}  // namespace dn::DN_TARGET::blocked
