// The kernel of the passes that are bound by memory. A thread keeps one pack of channels and one
// batch-norm group, and walks over the pixels. A block is `lanes` packs wide and `lines` pixels deep.
//
// A Pass has N (channels in a pack), UNROLL (pixels in flight), and operator()(const Walk&).
#pragma once

#include "cuda/pack.cuh"
#include "cuda/pixels.cuh"

namespace dn::DN_TARGET {

struct Sweep {
    int pixels;  // in each group
    int packs, lanes, lines;
    int tiles, splits, groups;  // blocks along the channels, the pixels and the groups
};

// `blocks` is a limit, which leaves each thread at least `rounds` rounds of UNROLL pixels.
template <class Pass>
Sweep plan_sweep(const View& view, int groups, int64_t blocks, int rounds) {
    const int pixels = pixel_count(view) / groups, packs = view.c / Pass::N;
    const int tiles = int(ceil_div(packs, 32)), lanes = int(ceil_div(packs, tiles)), lines = THREADS / lanes;
    const int64_t splits = least(ceil_div(pixels, lines * Pass::UNROLL * rounds), most<int64_t>(1, blocks / tiles / groups));
    return {pixels, packs, lanes, lines, tiles, int(splits), groups};
}

// For a pass that sums nothing. Many short blocks keep the last wave short.
template <class Pass>
Sweep plan_plain(const Launch& launch, const View& view, int groups) {
    return plan_sweep<Pass>(view, groups, 48 * multiprocessors(launch), 1);
}

// for (int base = walk.first; base < walk.end; base += walk.stride) takes walk.pixel(base, u) for u below UNROLL.
struct Walk {
    int c, group, first, end, stride, lanes, lines;

    // Past the end this repeats the last pixel, so that loads need no branch.
    __device__ __forceinline__ int pixel(int base, int u) const { return least(base + u * lines, end - 1); }
    __device__ __forceinline__ bool has(int base, int u) const { return base + u * lines < end; }
};

template <class Pass>
__global__ void __launch_bounds__(THREADS) sweep_kernel(Sweep sweep, Pass pass) {
    const int line = threadIdx.x / sweep.lanes, pack = blockIdx.x * sweep.lanes + threadIdx.x % sweep.lanes;
    const int start = blockIdx.z * sweep.pixels, end = start + sweep.pixels, depth = sweep.lines * Pass::UNROLL;
    // Spare threads walk over nothing, but still come to the pass's barriers.
    const int first = line < sweep.lines && pack < sweep.packs ? start + blockIdx.y * depth + line : end;
    pass(Walk{least(pack, sweep.packs - 1) * Pass::N, int(blockIdx.z), first, end, sweep.splits * depth, sweep.lanes, sweep.lines});
}

template <class Shared = NoSharedMemory, class Pass>
void run_sweep(const Launch& launch, const Sweep& sweep, const Pass& pass) {
    run<Shared>(launch, sweep_kernel<Pass>, dim3(sweep.tiles, sweep.splits, sweep.groups), THREADS, sweep, pass);
}

template <class Pass>
void sweep(const Launch& launch, const View& view, int groups, const Pass& pass) {
    run_sweep(launch, plan_plain<Pass>(launch, view, groups), pass);
}

}  // namespace dn::DN_TARGET
