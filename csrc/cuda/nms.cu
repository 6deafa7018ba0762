// Greedy non-maximum suppression: a block per group. It takes the boxes in order, and its threads
// strike out the later ones that each survivor covers. Reads 16 bytes per pair tested.
#include "cuda/element.cuh"
#include "math/box.h"

namespace dn::DN_TARGET {
namespace {

__global__ void __launch_bounds__(THREADS) nms_kernel(Span<const float> boxes, Span<const int32_t> starts, Suppression rule,
                                                      Span<uint8_t> keep) {
    const int64_t first = most(starts[blockIdx.x], 0), end = least<int64_t>(starts[blockIdx.x + 1], keep.size);
    for (int64_t i = first + threadIdx.x; i < end; i += THREADS) keep[i] = 1;
    __syncthreads();
    for (int64_t i = first; i < end; ++i) {
        // keep[i] is final by now, so the whole block takes the same way.
        if (!keep[i]) continue;
        const Box better = box_at(&boxes[4 * i]);
        for (int64_t j = i + 1 + threadIdx.x; j < end; j += THREADS)
            if (keep[j] && suppresses(better, box_at(&boxes[4 * j]), rule)) keep[j] = 0;
        __syncthreads();
    }
}

}  // namespace

void nms(const Launch& launch, const Span<const float>& boxes, const Span<const int32_t>& starts, const Suppression& rule,
         const Span<uint8_t>& keep) {
    run(launch, nms_kernel, dim3(unsigned(starts.size - 1)), THREADS, boxes, starts, rule, keep);
}

}  // namespace dn::DN_TARGET
