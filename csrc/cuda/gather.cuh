// One block of a tensor-core product whose rows are pixels, gathered through a list of taps: convolution,
// or with GRADIENT its input gradient. conv_mma.cu works out the taps.
#pragma once

#include "cuda/mma.cuh"

namespace dn::DN_TARGET {

// A phase along one axis. For i below `count` and t below `taps`, the result at out + i * out_step takes
// the input at in + i * in_step + t * in_tap_step, times the weight at tap + t * tap_step.
struct Axis {
    Divisor count;
    int out, out_step, in, in_step;
    int taps, in_tap_step, tap, tap_step;
};

// What a pointer must move by for the next tap across, for the first of the next row, and for the first
// of the next step of channels.
struct Moves {
    int64_t across, down, deeper;
};

struct Phase {
    Axis down, across;
    Moves in, weights;
};

// Blocks go along x by column tile, group of the convolution, phase and row tile, in that order, so that
// those that read the same pixels run together. Along z they go by batch-norm group.
struct Gather {
    View in, weights, out;
    Phase phase[4];
    Divisor phases, groups, column_tiles;
    int splits;          // blocks along the rows
    int images;          // in each batch-norm group
    int depth, columns;  // the channels of `in` and of `out` in each group of the convolution
    bool packed;         // `out` is bf16 in whole packs
    Partials partials;
};

// Which of an axis's taps, as bits, fall within the `side` of the input when the first is at `start`.
__device__ __forceinline__ uint32_t taps_inside(const Axis& axis, int start, int side) {
    uint32_t bits = 0;
#pragma unroll 1
    for (int t = 0; t < axis.taps; ++t) bits |= uint32_t(unsigned(start + t * axis.in_tap_step) < unsigned(side)) << t;
    return bits;
}

// The result goes through shared memory, in slabs of rows, so that it is written in whole packs.
// The eight spare floats put a warp's rows on different banks.
template <int WIDTH>
struct alignas(16) Results {
    static constexpr int ROWS = WIDTH == 128 ? HEIGHT / 2 : HEIGHT;
    float values[ROWS][WIDTH + 8];
};

template <int WIDTH>
union GatherMemory {
    Stages<WIDTH> stages;
    Results<WIDTH> results;
    LineSums sums;
};

template <int WIDTH, bool GRADIENT>
class GatherBlock {
  public:
    __device__ __forceinline__ explicit GatherBlock(const Gather& gather)
        : g(gather),
          memory(shared<GatherMemory<WIDTH>>()),
          split(blockIdx.x),
          first_column(g.column_tiles.take_digit(split) * WIDTH),
          group(g.groups.take_digit(split)),
          phase(g.phase[GRADIENT ? g.phases.take_digit(split) : 0]),
          down(phase.down),
          across(phase.across),
          rows(g.images * down.count.value * across.count.value) {}

    __device__ __forceinline__ void run() {
        Floats<2> moments{};
#pragma unroll 1
        for (int first_row = split * HEIGHT; first_row < rows; first_row += g.splits * HEIGHT) {
            Tile tile;
            multiply(tile, first_row);
            PairSums<CHUNK> mine;
            write(tile, first_row, mine);
            if (GRADIENT) return;  // its blocks have a tile each
            if (g.partials.data) {
                moments[0] += sum_lines(memory.sums, mine.first, WIDTH / CHUNK, MMA_THREADS * CHUNK / WIDTH);
                moments[1] += sum_lines(memory.sums, mine.second, WIDTH / CHUNK, MMA_THREADS * CHUNK / WIDTH);
            }
            __syncthreads();
        }
        const int column = first_column + threadIdx.x;
        if (!GRADIENT && g.partials.data && threadIdx.x < WIDTH && column < g.columns)
            store_floats(g.partials.at(blockIdx.z, split, group * g.columns + column), moments);
    }

  private:
    using Tile = Product<WIDTH, false, GRADIENT>;
    static constexpr int COPIES = HEIGHT / COPY_ROWS;

    const Gather& g;
    GatherMemory<WIDTH>& memory;
    int split;
    const int first_column, group;
    const Phase& phase;
    const Axis &down, &across;
    const int rows;

    __device__ __forceinline__ Position position_of(int row) const {
        const Position at = position(down.count, across.count, row);
        return {at.image + (GRADIENT ? 0 : int(blockIdx.z) * g.images), at.y, at.x};
    }

    // k runs over the taps for each step of channels, so that neighbouring taps meet in the L1 cache. All that
    // differs between threads is worked out first, which leaves a step little but its copies and its products.
    // Rows past the end repeat the last, and are not written.
    __device__ __forceinline__ void multiply(Tile& tile, int first_row) {
        const int my_c = copy_chunk() * CHUNK;
        const bf16* pixels[COPIES];
        uint32_t taps[COPIES];  // a bit for each tap across, and from bit 16 for each tap down
        DN_UNROLL for (int i = 0; i < COPIES; ++i) {
            const Position at = position_of(least(first_row + i * COPY_ROWS + copy_row(), rows - 1));
            const int top = down.in + at.y * down.in_step, left = across.in + at.x * across.in_step;
            pixels[i] = g.in.at<bf16>(g.in.pixel(at.image, top, left)) + group * g.depth + my_c;
            taps[i] = taps_inside(across, left, g.in.w) | taps_inside(down, top, g.in.h) << 16;
        }
        // A thread copies a filter's channels. Forward those run along k, and for the gradient across it.
        const int filter = GRADIENT ? group * g.depth + copy_row() : group * g.columns + first_column + copy_row();
        const bf16* weights = g.weights.at<bf16>(g.weights.pixel(filter, down.tap, across.tap)) + (GRADIENT ? first_column : 0) + my_c;
        const int64_t next_copy = GRADIENT ? 32 : g.weights.pixel(COPY_ROWS, 0, 0) * g.weights.stride;
        const int columns_left = g.columns - first_column - (GRADIENT ? my_c : copy_row());

        int x = 0, y = 0, depth_left = g.depth;
        tile.add(memory.stages, down.taps * across.taps * ((g.depth + STEP - 1) / STEP), [&](Stage<WIDTH>& stage) {
            const uint32_t tap = 1u << x | 0x10000u << y;
            const bool row_ends = ++x == across.taps, taps_end = row_ends && y + 1 == down.taps;
            const auto move = [&](const Moves& by) { return taps_end ? by.deeper : row_ends ? by.down : by.across; };
            DN_UNROLL for (int i = 0; i < COPIES; ++i) {
                stage.a.template copy<true>(i, pixels[i], (taps[i] & tap) == tap && my_c < depth_left);
                pixels[i] += move(phase.in);
            }
            DN_UNROLL for (int i = 0; i < WIDTH / 32; ++i) stage.b.template copy<false>(
                i, weights + i * next_copy, 32 * i < columns_left && (GRADIENT ? copy_row() : my_c) < depth_left);
            weights += move(phase.weights);
            if (row_ends) x = 0, ++y;
            if (taps_end) y = 0, depth_left -= STEP;
        });
    }

    __device__ __forceinline__ void write(const Tile& tile, int first_row, PairSums<CHUNK>& moments) {
        constexpr int ROWS = Results<WIDTH>::ROWS;
        DN_UNROLL for (int slab = 0; slab < HEIGHT / ROWS; ++slab) {
            __syncthreads();
            DN_UNROLL for (int i = 0; i < ROWS / 32; ++i) {
                DN_UNROLL for (int j = 0; j < Tile::ALONG; ++j) {
                    const float(&sums)[4] = tile.sums[slab * ROWS / 32 + i][j];
                    store_floats<2>(&memory.results.values[Tile::row(i, 0)][Tile::column(j, 0)], {{sums[0], sums[1]}});
                    store_floats<2>(&memory.results.values[Tile::row(i, 2)][Tile::column(j, 2)], {{sums[2], sums[3]}});
                }
            }
            __syncthreads();
            PairSums<1> unused;
            if (g.packed)
                write_slab<Packed<bf16>>(first_row + slab * ROWS, moments);
            else
                write_slab<Single>(first_row + slab * ROWS, unused);
        }
    }

    template <class P>
    __device__ __forceinline__ void write_slab(int first_row, PairSums<P::N>& moments) const {
        constexpr int LANES = WIDTH / P::N;
        const int column = threadIdx.x % LANES * P::N;
        const int count = first_column + column < g.columns ? least(+Results<WIDTH>::ROWS, rows - first_row) : 0;
#pragma unroll 2
        for (int row = threadIdx.x / LANES; row < count; row += MMA_THREADS / LANES) {
            int pixel = blockIdx.z * rows + first_row + row;
            if (GRADIENT) {
                const Position at = position_of(first_row + row);
                pixel = pixel_at(g.out, at.image, down.out + at.y * down.out_step, across.out + at.x * across.out_step);
            }
            const typename P::Raw rounded = P::pack(g.out, load_floats<P::N>(&memory.results.values[row][column]));
            P::store(g.out, pixel, group * g.columns + first_column + column, rounded);
            if (!GRADIENT) moments.add_moments(P::unpack(g.out, rounded));
        }
    }
};

}  // namespace dn::DN_TARGET
