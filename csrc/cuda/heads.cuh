// Running a head, NHWC in fp32: a thread per slot of math/head.h. Each pass reads the head's input
// once and writes one tensor of its shape. Costs are added as a tree, then block by block.
// A loss has a row of blocks and a cost for each group of images, as if the groups came in turn.
#pragma once

#include "cuda/element.cuh"
#include "math/head.h"

namespace dn::DN_TARGET {

template <class HeadSlot, class Head>
struct Decode {
    View x, out;
    Head head;
    __device__ void operator()(int64_t i) const {
        const Slot slot(x, out, head.classes, i);
        HeadSlot(head, slot).decode();
    }
};

struct BlockCosts {
    CostSums of_thread[THREADS];
};

template <class HeadSlot, class Head>
__global__ void __launch_bounds__(THREADS) loss_kernel(View x, Head head, Truths truths, View dx, CostSums* partials) {
    CostSums mine;
    const int64_t slots = Slot::count(x, head.classes) / gridDim.y;
    for (int64_t i = int64_t(blockIdx.x) * THREADS + threadIdx.x; i < slots; i += int64_t(gridDim.x) * THREADS) {
        Slot slot(x, dx, head.classes, blockIdx.y * slots + i);
        slot.images = x.n / gridDim.y * (blockIdx.y + 1);
        HeadSlot(head, slot).loss(ImageTruths(truths, slot.image), mine);
    }
    CostSums* sums = shared<BlockCosts>().of_thread;
    sums[threadIdx.x] = mine;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) partials[blockIdx.y * gridDim.x + blockIdx.x] = sums[0];
}

template <class HeadSlot, class Head>
struct Cost {
    Head head;
    const CostSums* partials;
    int blocks;
    Span<float> costs;
    __device__ void operator()(int64_t group) const {
        CostSums total;
        for (int block = 0; block < blocks; ++block) total += partials[group * blocks + block];
        costs[group] = HeadSlot::cost(head, total);
    }
};

template <class HeadSlot, class Head>
void loss(const Launch& launch, const View& x, const Head& head, const Truths& truths, const View& dx, const Span<float>& costs) {
    const int64_t room = launch.workspace.size * sizeof(float) / sizeof(CostSums) / costs.size;
    const int blocks = int(least(least<int64_t>(room, 512), ceil_div(Slot::count(x, head.classes) / costs.size, THREADS)));
    CostSums* partials = reinterpret_cast<CostSums*>(launch.workspace.data);
    run<BlockCosts>(launch, loss_kernel<HeadSlot, Head>, dim3(blocks, unsigned(costs.size)), THREADS, x, head, truths, dx, partials);
    each_index(launch, costs.size, Cost<HeadSlot, Head>{head, partials, blocks, costs});
}

}  // namespace dn::DN_TARGET
