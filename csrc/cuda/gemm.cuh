// C(m, n) = the sum over k of A(m, k) B(n, k), tiled through shared memory with fp32 sums.
// blockIdx.y is the convolution's group, and blockIdx.z a share of k.
//
// An operand has outer(i) and inner(k), which do the index arithmetic once for many loads, and
// load(group, outer, inner). ALONG_K says whether memory runs along k, so that loads coalesce.
#pragma once

#include "cuda/element.cuh"

namespace dn::DN_TARGET {

constexpr int TILE = 64, DEPTH = 16, PER_THREAD = 4, SIDE = TILE / PER_THREAD;
static_assert(SIDE * SIDE == THREADS && TILE * DEPTH == THREADS * PER_THREAD);

// The odd row length spreads a column's stores over the banks.
using Tile = float[DEPTH][TILE + 1];

struct Tiles {
    Tile a, b;
};

struct GemmSize {
    int64_t m, n, k;
};

template <class Operand>
class TileLoader {
  public:
    __device__ TileLoader(const Operand& from, int64_t first, int64_t count) : operand(from) {
#pragma unroll
        for (int i = 0; i < OUTERS; ++i) {
            valid[i] = first + across(i) < count;
            outers[i] = operand.outer(least(first + across(i), count - 1));
        }
    }

    __device__ void load(Tile& tile, int64_t first, int64_t end) const {
#pragma unroll
        for (int i = 0; i < PER_THREAD; ++i) {
            const int64_t k = first + down(i);
            const auto inner = operand.inner(least(k, end - 1));
            tile[down(i)][across(i)] = valid[i % OUTERS] && k < end ? operand.load(blockIdx.y, outers[i % OUTERS], inner) : 0;
        }
    }

  private:
    static constexpr int OUTERS = Operand::ALONG_K ? PER_THREAD : 1;
    const Operand& operand;
    typename Operand::Outer outers[OUTERS];
    bool valid[OUTERS];

    static __device__ int across(int i) { return Operand::ALONG_K ? threadIdx.x / DEPTH + i * (THREADS / DEPTH) : threadIdx.x % TILE; }
    static __device__ int down(int i) { return Operand::ALONG_K ? threadIdx.x % DEPTH : threadIdx.x / TILE + i * (THREADS / TILE); }
};

template <class A, class B, class C>
__global__ void __launch_bounds__(THREADS) gemm_kernel(GemmSize size, A a, B b, C c) {
    Tiles& tiles = shared<Tiles>();
    const int64_t tiles_across = ceil_div(size.n, TILE);
    const int64_t first_m = blockIdx.x / tiles_across * TILE, first_n = blockIdx.x % tiles_across * TILE;
    const int64_t begin = size.k * blockIdx.z / gridDim.z, end = size.k * (blockIdx.z + 1) / gridDim.z;
    const TileLoader<A> left(a, first_m, size.m);
    const TileLoader<B> right(b, first_n, size.n);
    const int row = threadIdx.x / SIDE, column = threadIdx.x % SIDE;

    float sums[PER_THREAD][PER_THREAD] = {};
    for (int64_t k = begin; k < end; k += DEPTH) {
        left.load(tiles.a, k, end);
        right.load(tiles.b, k, end);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < DEPTH; ++step)
#pragma unroll
            for (int i = 0; i < PER_THREAD; ++i)
#pragma unroll
                for (int j = 0; j < PER_THREAD; ++j) sums[i][j] += tiles.a[step][row + i * SIDE] * tiles.b[step][column + j * SIDE];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i)
#pragma unroll
        for (int j = 0; j < PER_THREAD; ++j) {
            const int64_t m = first_m + row + i * SIDE, n = first_n + column + j * SIDE;
            if (m < size.m && n < size.n) c.store(blockIdx.y, blockIdx.z, m, int(n), sums[i][j]);
        }
}

inline int64_t tile_count(const GemmSize& size) { return ceil_div(size.m, TILE) * ceil_div(size.n, TILE); }

template <class A, class B, class C>
void gemm(const Launch& launch, const GemmSize& size, int groups, int splits, A a, B b, C c) {
    run<Tiles>(launch, gemm_kernel<A, B, C>, dim3(unsigned(tile_count(size)), groups, splits), THREADS, size, a, b, c);
}

}  // namespace dn::DN_TARGET
