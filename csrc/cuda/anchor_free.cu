// The anchor-free head, NHWC in fp32: a launch for each step of math/assignment.h. The loss reads the
// heads' inputs once and writes their gradients once. Sums are trees, without atomics. No launch's size
// depends on the number of boxes, which only the device knows, so a CUDA graph can replay them.
#include "cuda/element.cuh"
#include "math/assignment.h"

namespace dn::DN_TARGET {
namespace {

constexpr int PICKERS = 64;       // threads that share one box's cells
constexpr int BOXES_AT_ONCE = 16;  // of each image

struct DecodeCell {
    View x, out;
    AnchorFree head;
    __device__ void operator()(int64_t pixel) const { Cell(head, x, pixel).decode(out.at<float>(pixel)); }
};

struct Predict {
    Assignment task;
    __device__ void operator()(int64_t index) const { task.predict(int(index)); }
};

struct Contest {
    Pick of_thread[PICKERS];
};

// Each thread ranks its share of a box's cells. Then top_k rounds each take the best that is left.
__global__ void __launch_bounds__(PICKERS) pick_kernel(Assignment task) {
    const int image = blockIdx.x / BOXES_AT_ONCE;
    const ImageTruths own(task.truths, image);
    Pick* offers = shared<Contest>().of_thread;
    for (int t = blockIdx.x % BOXES_AT_ONCE; t < own.count; t += BOXES_AT_ONCE) {
        Pick mine[MOST_TOP_K];
        task.pick(image, own, t, threadIdx.x, PICKERS, mine);
        for (int k = 0, taken = 0; k < task.rule.top_k; ++k) {
            offers[threadIdx.x] = mine[taken];
            for (unsigned half = PICKERS / 2; half > 0; half /= 2) {
                __syncthreads();
                if (threadIdx.x < half && offers[threadIdx.x + half].beats(offers[threadIdx.x]))
                    offers[threadIdx.x] = offers[threadIdx.x + half];
            }
            __syncthreads();
            taken += offers[0].cell == mine[taken].cell;
            if (threadIdx.x == 0) task.picks_of(own, t)[k] = offers[0];
            __syncthreads();
        }
    }
}

// A warp's threads read the same picks at the same time, which the cache serves as one.
struct ChooseOwner {
    Assignment task;
    __device__ void operator()(int64_t index) const {
        const ImageTruths own(task.truths, int(index) / task.cells);
        const int cell = int(index) % task.cells;
        for (int t = 0; t < own.count; ++t) {
            const Pick* picks = task.picks_of(own, t);
            for (int k = 0; k < task.rule.top_k; ++k)
                if (picks[k].cell == cell) task.offer(task.states[index], own, t, picks[k]);
        }
    }
};

// THREADS for each image.
struct SetTargets {
    Assignment task;
    __device__ void operator()(int64_t i) const {
        const int image = int(i / THREADS);
        const ImageTruths own(task.truths, image);
        for (int t = int(i % THREADS); t < own.count; t += THREADS) task.set_targets(image, own, t);
    }
};

struct Learn {
    Assignment task;
    const float* targets;  // each group's sum
    int group_images;
    __device__ void operator()(int64_t index) const {
        const int group = int(index) / task.cells / group_images;
        task.learn(int(index), Assignment::factor(targets[group], group_images));
    }
};

struct Partials {
    double of_thread[THREADS];
};

// A block for each group of `count` cells.
template <bool OF_COSTS>
__global__ void __launch_bounds__(THREADS) total_kernel(const CellState* states, int count, float* totals) {
    double* sums = shared<Partials>().of_thread;
    double mine = 0;
    states += int64_t(blockIdx.x) * count;
    for (int i = threadIdx.x; i < count; i += THREADS) mine += OF_COSTS ? states[i].cost : states[i].target;
    sums[threadIdx.x] = mine;
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) totals[blockIdx.x] = float(sums[0]);
}

}  // namespace

void anchor_free_decode(const Launch& launch, const View& x, const AnchorFree& head, const View& out) {
    each_index(launch, x.pixels(), DecodeCell{x, out, head});
}

void anchor_free_loss(const Launch& launch, const Scales& scales, const AlignedLoss& rule, const Truths& truths,
                      const Span<float>& cells, const Span<float>& picks, const Span<float>& cost) {
    const Assignment task(scales, rule, truths, cells, picks);
    const int count = task.images * task.cells, groups = int(cost.size);
    float* targets = launch.workspace.data;
    each_index(launch, count, Predict{task});
    run<Contest>(launch, pick_kernel, dim3(task.images * BOXES_AT_ONCE), PICKERS, task);
    each_index(launch, count, ChooseOwner{task});
    each_index(launch, int64_t(task.images) * THREADS, SetTargets{task});
    run<Partials>(launch, total_kernel<false>, dim3(groups), THREADS, task.states, count / groups, targets);
    each_index(launch, count, Learn{task, targets, task.images / groups});
    run<Partials>(launch, total_kernel<true>, dim3(groups), THREADS, task.states, count / groups, cost.data);
}

}  // namespace dn::DN_TARGET
