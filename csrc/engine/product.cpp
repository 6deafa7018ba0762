#include "engine/product.h"

#include <array>
#include <stdexcept>
#include <utility>

namespace dn::DN_TARGET::engine {
namespace {

constexpr int MOST_VECTORS = REGISTERS > 16 ? 4 : 3;
constexpr int MOST_ROWS = 8;  // as many as the address registers can point at

constexpr int tile_rows(int vectors) {
    const int rows = (REGISTERS > 16 ? 24 : 12) / vectors;
    return rows < MOST_ROWS ? rows : MOST_ROWS;
}

struct Panel {
    const float *weights, *biases;
    int first_column;
    int last_lanes;  // in use, of the last vector
    // Each step of the sum fetches a little of the next panel, which may be far from the cache.
    const char* ahead;
    int64_t ahead_step;
};

// `tiles` tiles of C, from row `first` on.
template <int ROWS, int VECTORS, bool PAIRS>
void multiply_tiles(const Patches& a, int first, int tiles, Panel& panel, const Target& c) {
    const char* ahead = panel.ahead;
    const int64_t ahead_step = panel.ahead_step;
    for (; tiles > 0; --tiles, first += ROWS) {
        Vec sums[ROWS][VECTORS];
#pragma GCC unroll 32
        for (int i = 0; i < ROWS * VECTORS; ++i) sums[i / VECTORS][i % VECTORS] = load(panel.biases + i % VECTORS * LANES);
        if (a.starts) {
#pragma GCC unroll 32
            for (int i = 0; i < ROWS * VECTORS; ++i) {
                const int j = i % VECTORS;
                sums[i / VECTORS][j] = load(a.starts[first + i / VECTORS] + panel.first_column + j * LANES, j == VECTORS - 1 ? panel.last_lanes : LANES);
            }
        }

        const float* rows[ROWS];
#pragma GCC unroll 8
        for (int i = 0; i < ROWS; ++i) rows[i] = a.data + a.rows[first + i];
        const float* b = panel.weights;
        const auto step = [&](int64_t k) DN_LAMBDA {
            Vec right[VECTORS];
#pragma GCC unroll 4
            for (int j = 0; j < VECTORS; ++j) right[j] = load(b + j * LANES);
            if (VECTORS > 1) __builtin_prefetch(ahead += ahead_step, 0, 2);
#pragma GCC unroll 8
            for (int i = 0; i < ROWS; ++i) {
                const Vec left = splat(rows[i][k]);
#pragma GCC unroll 4
                for (int j = 0; j < VECTORS; ++j) sums[i][j] = PAIRS ? add_pairs(sums[i][j], left, right[j]) : sums[i][j] + left * right[j];
            }
            b += VECTORS * LANES;
        };
        if constexpr (VECTORS == 1 && LANES == 16) {
            // AVX-512 broadcasts within the multiplication, but at no cost only if the address has no index.
            const auto advance = [&](int64_t floats) DN_LAMBDA {
#pragma GCC unroll 8
                for (int i = 0; i < ROWS; ++i) {
                    rows[i] += floats;
                    asm("" : "+r"(rows[i]));
                }
            };
            for (int run = 0;;) {
                int left = a.run_length;
                for (; left >= 4; left -= 4) step(0), step(1), step(2), step(3), advance(4);
                for (; left > 0; --left) step(0), advance(1);
                if (++run == a.run_count) break;
                advance(a.runs[run] - a.runs[run - 1] - a.run_length);
            }
        } else {
            int run = 0;
            do {
                int64_t k = a.runs[run];
                const int64_t end = k + a.run_length;
                do step(k);
                while (++k < end);
            } while (++run < a.run_count);
        }

        const Target out = c.from(first, 0);
        const int last = panel.last_lanes;
        const auto each_sum = [&](auto use) DN_LAMBDA {
#pragma GCC unroll 32
            for (int i = 0; i < ROWS * VECTORS; ++i) use(sums[i / VECTORS][i % VECTORS], i / VECTORS, i % VECTORS);
        };
        const auto write = [&](int lanes) DN_LAMBDA {
            const auto count = [=](int j) DN_LAMBDA { return j == VECTORS - 1 ? lanes : LANES; };
            if (out.residual && !out.is_late())
                each_sum([&](Vec& sum, int i, int j) DN_LAMBDA { sum += load(out.residual + i * out.residual_stride + j * LANES, count(j)); });
            each_sum([&](Vec& sum, int i, int j) DN_LAMBDA { put(out.data + i * out.stride + j * LANES, sum, count(j)); });
        };
        if (const Fused fused = out.fused(); fused.is_swish)
            each_sum([&](Vec& sum, int, int) DN_LAMBDA { sum = swish(sum); });
        else if (!fused.is_linear())
            each_sum([&](Vec& sum, int, int) DN_LAMBDA { sum = fused(sum); });
        if (last == LANES)
            write(LANES);
        else if (last == LANES / 2)
            write(LANES / 2);
        else
            write(last);
    }
    panel.ahead = ahead;
}

using TileKernel = void (*)(const Patches&, int, int, Panel&, const Target&);

template <int ROWS, int VECTORS, bool PAIRS>
constexpr TileKernel tile_kernel() {
    if constexpr (VECTORS <= MOST_VECTORS && ROWS <= tile_rows(VECTORS)) return multiply_tiles<ROWS, VECTORS, PAIRS>;
    return nullptr;
}

template <bool PAIRS, int... I>
constexpr std::array<TileKernel, sizeof...(I)> tile_kernels(std::integer_sequence<int, I...>) {
    return {tile_kernel<I % MOST_ROWS + 1, I / MOST_ROWS + 1, PAIRS>()...};
}

TileKernel kernel_for(int rows, int vectors, bool is_paired) {
    constexpr auto ALL = std::make_integer_sequence<int, MOST_ROWS * MOST_VECTORS>();
    static constexpr std::array KERNELS = {tile_kernels<false>(ALL), tile_kernels<HAS_PAIRS>(ALL)};
    return KERNELS[is_paired][(vectors - 1) * MOST_ROWS + rows - 1];
}

int panel_vectors(int vectors) {
    if (vectors <= MOST_VECTORS) return vectors;
    // A last panel of one vector is the slowest kind, so avoid it where three fit better.
    const int usual = REGISTERS > 16 ? 4 : 2;
    return vectors % usual == 1 && vectors % 3 != 1 ? 3 : usual;
}

}  // namespace

std::vector<int32_t> multiples(int64_t count, int64_t step) {
    if (count * step > INT32_MAX) throw std::length_error("a layer is too large for the CPU convolution");
    std::vector<int32_t> offsets(count);
    for (int64_t i = 0; i < count; ++i) offsets[i] = int32_t(i * step);
    return offsets;
}

PackedMatrices::PackedMatrices(int count, int rows, int columns, bool in_pairs)
    : matrices(count),
      depth(rows),
      width(columns),
      padded(int(round_up(columns, LANES))),
      panel_width(panel_vectors(padded / LANES) * LANES),
      panel_count(int(ceil_div(padded, panel_width))),
      values(padded == columns ? Floats::unset(floats()) : Floats::zeros(floats())),
      biases(Floats::zeros(int64_t(count) * padded)),
      is_paired(in_pairs) {}

PackedMatrices::Column PackedMatrices::column(int matrix, int index) {
    const int panel = index / panel_width;
    return {start(matrix, panel) + index % panel_width, first_column(panel + 1) - first_column(panel)};
}

void PackedMatrices::multiply(const Patches& a, int count, int matrix, int index, const Target& whole) const {
    const int first = first_column(index), span = first_column(index + 1) - first;
    const int vectors = span / LANES, columns = least(span, width - first);
    // The rows are shared evenly among the tiles, since a short last tile would be slow.
    const int tiles = (count + tile_rows(vectors) - 1) / tile_rows(vectors), rows = count / tiles, taller = count % tiles;
    const float* weights = start(matrix, index);
    const float* next = weights + int64_t(span) * depth;
    Panel panel{weights, &biases[int64_t(matrix) * padded + first], first, columns - span + LANES, reinterpret_cast<const char*>(next),
                next == values.data() + floats() ? 0 : least((span * 4 + tiles - 1) / tiles, 64)};
    const Target c = whole.from(0, first);
    if (taller) kernel_for(rows + 1, vectors, is_paired)(a, 0, taller, panel, c);
    kernel_for(rows, vectors, is_paired)(a, taller * (rows + 1), tiles - taller, panel, c);
    if (c.is_late()) c.finish(count, columns);
}

}  // namespace dn::DN_TARGET::engine
