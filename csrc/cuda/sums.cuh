// Sums over pixels, in a fixed order and without atomics: a thread adds its own pixels, a block adds
// its threads' sums and writes them to the workspace, and a second kernel adds the blocks'.
#pragma once

#include "cuda/sweep.cuh"

namespace dn::DN_TARGET {

struct alignas(16) LineSums {
    float values[THREADS * 8];
};

// The block's threads are `lines` rows of `lanes`. Thread t gets the sum down column t of their lanes x N values.
template <int N>
__device__ __forceinline__ float sum_lines(LineSums& sums, const Floats<N>& mine, int lanes, int lines) {
    __syncthreads();
    store_floats(sums.values + threadIdx.x * N, mine);
    __syncthreads();
    float total = 0;
    if (int(threadIdx.x) < lanes * N)
        for (int line = 0; line < lines; ++line) total += sums.values[line * lanes * N + threadIdx.x];
    return total;
}

// How many times `floats` fit in the workspace.
inline int64_t workspace_holds(const Launch& launch, int64_t floats) {
    if (floats > launch.workspace.size) throw std::length_error("a layer has too many channels for the CUDA workspace");
    return launch.workspace.size / floats;
}

// For a pass whose every split leaves `floats` in the workspace. Twelve blocks to a multiprocessor
// make whole waves, whether it holds two, three, four or six at once.
template <class Pass>
Sweep plan_sums(const Launch& launch, const View& view, int groups, int64_t floats, int rounds = 2) {
    Sweep sweep = plan_sweep<Pass>(view, groups, 12 * multiprocessors(launch), rounds);
    sweep.splits = int(least<int64_t>(sweep.splits, workspace_holds(launch, floats)));
    return sweep;
}

// Two sums for each group, split and channel. Without `data`, none are wanted.
struct Partials {
    float* data;
    int groups, splits, channels;

    __device__ __forceinline__ float* at(int group, int split, int c) const {
        return data + 2 * ((int64_t(group) * splits + split) * channels + c);
    }
};

// A thread's two sums for each of its channels.
template <int N>
struct PairSums {
    Floats<N> first{}, second{};

    __device__ __forceinline__ void add_moments(const Floats<N>& x) {
        DN_UNROLL for (int i = 0; i < N; ++i) {
            first[i] += x[i];
            second[i] += x[i] * x[i];
        }
    }

    // For a grid of channel tiles, splits and groups.
    __device__ __forceinline__ void write(LineSums& sums, int lanes, int lines, const Partials& partials) const {
        const Floats<2> totals{{sum_lines(sums, first, lanes, lines), sum_lines(sums, second, lanes, lines)}};
        const int c = blockIdx.x * lanes * N + threadIdx.x;
        if (int(threadIdx.x) < lanes * N && c < partials.channels) store_floats(partials.at(blockIdx.z, blockIdx.y, c), totals);
    }
};

// Does norm_statistics from the sums of z and z² that a convolution left in the workspace.
void finish_statistics(const Launch&, const Partials&, const View& z, const Norm&);

// out = the sum of the `count` tensors of its size that lie in the workspace.
void add_shares(const Launch&, int count, const View& out);

}  // namespace dn::DN_TARGET
