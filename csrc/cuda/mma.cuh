// One block's tile of a matrix product on the tensor cores: 128 x WIDTH sums in fp32, of operands in bf16.
// Four warps, two by two, take the tile's 16 x 16 blocks in turn. k goes by in steps of 32, which
// cp.async brings into shared memory a few steps ahead.
//
// In shared memory an operand is rows of four chunks, and a chunk is 16 bytes: eight values.
//   along k:   row = the operand's m or n, and its chunks are the step's k
//   across k:  row = 32 x panel + k, and its chunks are m or n from 32 x panel on; ldmatrix transposes these
// Either way, a thread's i-th copy of a step goes to row 32 i + copy_row(), chunk copy_chunk().
//
// Chunks are copied whole, so an operand whose channels end within one has zeros after them in memory.
#pragma once

#include "cuda/conv.cuh"

namespace dn::DN_TARGET {

constexpr int MMA_THREADS = 128, HEIGHT = 128, STEP = 32, CHUNK = 8;
constexpr int STEP_CHUNKS = STEP / CHUNK, COPY_ROWS = MMA_THREADS / STEP_CHUNKS;

__device__ __forceinline__ int copy_row() { return threadIdx.x / STEP_CHUNKS; }
__device__ __forceinline__ int copy_chunk() { return threadIdx.x % STEP_CHUNKS; }

// The blocks that a multiprocessor's registers should hold at once.
constexpr DN_INLINE int resident_blocks(int width) { return width == 128 ? 2 : 3; }

template <int ROWS>
struct Operand {
    Words chunks[ROWS * STEP_CHUNKS];

    // The swizzle puts the same chunk of eight rows on all 32 banks. It repeats every eight rows.
    __device__ __forceinline__ Words* at(int row, int chunk) { return chunks + row * STEP_CHUNKS + (chunk ^ (row >> 1 & 3)); }

    template <bool REREAD>
    __device__ __forceinline__ void copy(int i, const bf16* from, bool there) {
        copy_async<REREAD>(at(copy_row(), copy_chunk()) + i * COPY_ROWS * STEP_CHUNKS, from, there);
    }

    // The 16 x 16 block at m or n = 32 i + 16 warp, and at `k`. mma.sync wants A's quarters with m
    // running first, and B's with k running first.
    template <bool ACROSS, bool IS_A>
    __device__ __forceinline__ void load(uint32_t (&to)[4], int i, int warp, int k) {
        const int row = threadIdx.x % 8, low = threadIdx.x / 8 % 2, high = threadIdx.x / 16 % 2;
        const int outer = 2 * warp + (IS_A ? low : high), inner = k / CHUNK + (IS_A ? high : low);  // in eights
        load_matrices<ACROSS>(to, (ACROSS ? at(8 * inner + row, outer) : at(8 * outer + row, inner)) + i * 32 * STEP_CHUNKS);
    }
};

template <int WIDTH>
struct Stage {
    Operand<HEIGHT> a;
    Operand<WIDTH> b;
};

// As many steps as fit in 48 KB, so that two blocks fit a multiprocessor of any card.
template <int WIDTH>
struct Stages {
    static constexpr int COUNT = WIDTH == 128 ? 3 : 4;
    Stage<WIDTH> of[COUNT];
};

template <int WIDTH, bool A_ACROSS, bool B_ACROSS>
class Product {
  public:
    static constexpr int DOWN = HEIGHT / 32, ALONG = WIDTH / 16;

    // sums[i][j][r] is at row(i, r) and column(j, r) of the tile.
    float sums[DOWN][ALONG][4] = {};

    static __device__ __forceinline__ int row(int i, int r) { return 32 * i + 16 * warp_m() + r / 2 * 8 + threadIdx.x % 32 / 4; }
    static __device__ __forceinline__ int column(int j, int r) {
        return j / 2 * 32 + 16 * warp_n() + j % 2 * 8 + threadIdx.x % 4 * 2 + r % 2;
    }

    // fetch(stage) starts the copies of the next step. The caller needs a barrier before it reuses `stages`.
    template <class Fetch>
    __device__ __forceinline__ void add(Stages<WIDTH>& stages, int steps, Fetch fetch) {
        constexpr int COUNT = Stages<WIDTH>::COUNT;
#pragma unroll 1
        for (int step = 0; step < COUNT - 1; ++step) {
            if (step < steps) fetch(stages.of[step]);
            commit_copies();
        }
        wait_for_copies<COUNT - 2>();
        __syncthreads();
        // Each half step's fragments load while the tensor cores work on the half before.
        Fragments even, odd;
        even.load(stages.of[0], 0);
#pragma unroll 1
        for (int step = 0, current = 0, spent = COUNT - 1; step < steps; ++step) {
            odd.load(stages.of[current], 16);
            // Every warp had loaded all of `spent` before the last barrier.
            if (step + COUNT - 1 < steps) fetch(stages.of[spent]);
            commit_copies();
            multiply(even);
            wait_for_copies<COUNT - 2>();
            __syncthreads();
            spent = current;
            current = current + 1 == COUNT ? 0 : current + 1;
            even.load(stages.of[current], 0);
            multiply(odd);
        }
    }

  private:
    static __device__ __forceinline__ int warp_m() { return threadIdx.x / 32 % 2; }
    static __device__ __forceinline__ int warp_n() { return threadIdx.x / 64; }

    struct Fragments {
        uint32_t a[DOWN][4], b[ALONG / 2][4];

        __device__ __forceinline__ void load(Stage<WIDTH>& stage, int k) {
            DN_UNROLL for (int i = 0; i < DOWN; ++i) stage.a.template load<A_ACROSS, true>(a[i], i, warp_m(), k);
            DN_UNROLL for (int j = 0; j < ALONG / 2; ++j) stage.b.template load<B_ACROSS, false>(b[j], j, warp_n(), k);
        }
    };

    __device__ __forceinline__ void multiply(const Fragments& f) {
        DN_UNROLL for (int i = 0; i < DOWN; ++i) {
            DN_UNROLL for (int j = 0; j < ALONG; ++j) multiply_add(sums[i][j], f.a[i], f.b[j / 2][j % 2 * 2], f.b[j / 2][j % 2 * 2 + 1]);
        }
    }
};

// Calls use(width) with the constant for 32, 64 or 128 columns.
template <class Use>
void with_width(int columns, Use use) {
    if (columns <= 32) return use(std::integral_constant<int, 32>{});
    return columns <= 64 ? use(std::integral_constant<int, 64>{}) : use(std::integral_constant<int, 128>{});
}

}  // namespace dn::DN_TARGET
