#include "cpu/gemm.h"

#include <stdexcept>

namespace dn::DN_TARGET {
namespace {

constexpr int DEPTH = 4096 / (2 * LANES);  // rows of a panel of B that stay in the first-level cache
constexpr int MOST_VECTORS = REGISTERS > 16 ? 4 : 3;

// As many rows as the registers hold sums for, and the address registers can point at.
constexpr int tile_rows(int vectors) { return REGISTERS > 16 ? (vectors == 4 ? 6 : 8) : (vectors == 1 ? 8 : 12 / vectors); }

// One panel of B against all of A. `last` is the number of lanes in use in the final vector.
template <int VECTORS>
void multiply_panel(int m, int k, const Gathered a, const float* panel, int64_t row_step, const Scattered c, int last,
                    bool accumulate, Lookahead& lookahead) {
    constexpr int ROWS = tile_rows(VECTORS);
    for (int first = 0; first < m; first += ROWS) {
        lookahead.advance();
        const float* rows[ROWS];
        Vec sums[ROWS][VECTORS];
#pragma GCC unroll 8
        for (int i = 0; i < ROWS; ++i) {
            rows[i] = a.data + a.rows[least(first + i, m - 1)];
#pragma GCC unroll 4
            for (int j = 0; j < VECTORS; ++j) sums[i][j] = Vec{};
        }
        const float* b = panel;
#pragma GCC unroll 2
        for (int64_t step = 0; step < k; ++step, b += row_step) {
            const int64_t column = a.columns[step];
            Vec right[VECTORS];
#pragma GCC unroll 4
            for (int j = 0; j < VECTORS; ++j) right[j] = load(b + j * LANES);
#pragma GCC unroll 8
            for (int i = 0; i < ROWS; ++i) {
                const Vec left = splat(rows[i][column]);
#pragma GCC unroll 4
                for (int j = 0; j < VECTORS; ++j) sums[i][j] += left * right[j];
            }
        }
#pragma GCC unroll 8
        for (int i = 0; i < ROWS; ++i) {
            if (first + i >= m) break;
            float* out = c.data + c.rows[first + i];
#pragma GCC unroll 4
            for (int j = 0; j < VECTORS; ++j) {
                const int count = j == VECTORS - 1 ? last : LANES;
                put(out + j * LANES, accumulate ? sums[i][j] + load(out + j * LANES, count) : sums[i][j], count);
            }
        }
    }
}

}  // namespace

Offsets evenly(int64_t count, int64_t step) {
    if (count * step > INT32_MAX) throw std::length_error("a layer is too large for the CPU convolution");
    Offsets offsets(count);
    for (int64_t i = 0; i < count; ++i) offsets[i] = int32_t(i * step);
    return offsets;
}

int panel_width(int n) {
    const int vectors = int(ceil_div(n, LANES));
    if (vectors <= MOST_VECTORS) return vectors * LANES;
    // A last panel of one vector is the slowest kind, so avoid it where three fit evenly.
    const int usual = REGISTERS > 16 ? 4 : 2;
    return (vectors % usual == 1 && vectors % 3 != 1 ? 3 : usual) * LANES;
}

void Packed::fill(const Launch& launch, const float* from, const Offsets& rows, int64_t column_step) {
    const int64_t panel_count = ceil_div(n, width), share = ceil_div(8192, most<int64_t>(k * width, 1));
    parallel(launch, ceil_div(panel_count, share), [&](int, int64_t begin, int64_t end) {
        for (int64_t panel = begin * share; panel < least(end * share, panel_count); ++panel) {
            const int used = int(least<int64_t>(width, n - panel * width));
            float* out = &values[panel * k * width];
            for (int64_t i = 0; i < k; ++i, out += width) {
                const float* in = from + rows[i] + panel * width * column_step;
                if (column_step == 1)
                    each_vector(used, [=](int64_t j, int count) DN_LAMBDA { put(out + j, load(in + j, count)); });
                else
                    for (int j = 0; j < used; ++j) out[j] = in[j * column_step];
                for (int j = used; j < width; ++j) out[j] = 0;
            }
        }
    });
}

void gemm(int m, int n, int k, const Gathered& a, const Panels& b, const Scattered& c, bool accumulate, Lookahead lookahead) {
    const int width = panel_width(n), blocks = int(most<int64_t>(1, ceil_div(k, DEPTH)));
    lookahead.spread_over(blocks * ceil_div(n, width) * ceil_div(m, tile_rows(width / LANES)));
    for (int block = 0; block < blocks; ++block) {
        const int start = int(int64_t(k) * block / blocks), depth = int(int64_t(k) * (block + 1) / blocks) - start;
        const float* panel = b.data + start * b.row_step;
        for (int column = 0; column < n; column += width, panel += b.panel_step) {
            const int columns = least(width, n - column), vectors = int(ceil_div(columns, LANES));
            const auto multiply = vectors == 1   ? multiply_panel<1>
                                  : vectors == 2 ? multiply_panel<2>
                                  : vectors == 3 ? multiply_panel<3>
                                                 : multiply_panel<MOST_VECTORS>;
            multiply(m, depth, {a.data, a.rows, a.columns + start}, panel, b.row_step, {c.data + column, c.rows},
                     columns - (vectors - 1) * LANES, accumulate || block > 0, lookahead);
        }
    }
}

}  // namespace dn::DN_TARGET
