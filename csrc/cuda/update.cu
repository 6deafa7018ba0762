// The steps of math/update.h over all parameters in one launch. For each, SGD reads and writes three
// floats, and Adam four, and both write the 16-bit copy. accumulate reads each term and sum once.
#include "cuda/element.cuh"
#include "math/update.h"

namespace dn::DN_TARGET {
namespace {

// As one channel of many pixels, for read() and write().
__device__ __forceinline__ View column(const Flat& flat) { return {flat.data, flat.dtype, 1, 1, 1, 1, 1}; }

struct SgdStep {
    Sgd step;
    Span<float> parameters, gradients, velocities;
    Flat rounded;
    __device__ void operator()(int64_t i) const {
        const SgdUpdate update(step, i < step.decayed);
        if (update.factor != 0) update(gradients[i], velocities[i], parameters[i]);
        if (update.factor != 0 && i < rounded.size) write(column(rounded), i, 0, parameters[i]);
        gradients[i] = 0;
    }
};

struct AdamStep {
    Adam step;
    Span<float> parameters, gradients, velocities, squares;
    Flat rounded;
    __device__ void operator()(int64_t i) const {
        const AdamUpdate update(step, i < step.decayed);
        if (update.factor != 0) update(gradients[i], velocities[i], squares[i], parameters[i]);
        if (update.factor != 0 && i < rounded.size) write(column(rounded), i, 0, parameters[i]);
        gradients[i] = 0;
    }
};

constexpr int ADDS_IN_FLIGHT = 4;

// A row of blocks for each tensor. Those that a small tensor does not need end at once.
__global__ void __launch_bounds__(THREADS) accumulate_kernel(const Additions additions) {
    const Span<float> sum = additions.items[blockIdx.y].sum;
    const View term = column(additions.items[blockIdx.y].term);
    constexpr int64_t BLOCK = THREADS * ADDS_IN_FLIGHT;
    for (int64_t base = blockIdx.x * BLOCK + threadIdx.x; base < sum.size; base += gridDim.x * BLOCK) {
        float totals[ADDS_IN_FLIGHT];
#pragma unroll
        for (int u = 0; u < ADDS_IN_FLIGHT; ++u) {
            // Past the end this repeats the thread's own first element, so that loads need no branch.
            const int64_t i = base + u * THREADS < sum.size ? base + u * THREADS : base;
            totals[u] = sum[i] + read(term, i, 0);
        }
#pragma unroll
        for (int u = 0; u < ADDS_IN_FLIGHT; ++u)
            if (base + u * THREADS < sum.size) sum[base + u * THREADS] = totals[u];
    }
}

}  // namespace

void sgd(const Launch& launch, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities, const Flat& rounded) {
    each_index(launch, parameters.size, SgdStep{step, parameters, gradients, velocities, rounded});
}

void adam(const Launch& launch, const Adam& step, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Span<float>& squares, const Flat& rounded) {
    each_index(launch, parameters.size, AdamStep{step, parameters, gradients, velocities, squares, rounded});
}

void accumulate(const Launch& launch, const Additions& additions) {
    int64_t largest = 0;
    for (int i = 0; i < additions.size; ++i) largest = most(largest, additions.items[i].sum.size);
    const int64_t blocks = least<int64_t>(ceil_div(largest, THREADS * ADDS_IN_FLIGHT), 2 * multiprocessors(launch));
    run(launch, accumulate_kernel, dim3(unsigned(blocks), additions.size), THREADS, additions);
}

}  // namespace dn::DN_TARGET
