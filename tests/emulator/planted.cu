// A kernel that rotates 64 floats through shared memory, with a choice of bugs for the emulator to catch.
#include "cuda/launch.cuh"

namespace dn::DN_TARGET {
namespace {

enum Bug { NONE, MISSING_BARRIER, OVERRUN, SHARED_OVERRUN, EARLY_EXIT, TOO_MANY_THREADS, UNWRITTEN, OVERREAD };

struct Ring {
    float values[64];
};

__global__ void rotate_kernel(int bug, const float* in, float* out) {
    float* ring = shared<Ring>().values;
    const int i = threadIdx.x;
    if (bug == EARLY_EXIT && i == 63) return;
    ring[i + (bug == SHARED_OVERRUN)] = in[i + (bug == OVERREAD)];
    if (bug != MISSING_BARRIER) __syncthreads();
    if (bug != UNWRITTEN || i > 0) out[i + (bug == OVERRUN)] = ring[(i + 1) % 64];
}

}  // namespace

void rotate(const Launch& launch, int bug, const Span<const float>& in, const Span<float>& out) {
    run<Ring>(launch, rotate_kernel, dim3(1), bug == TOO_MANY_THREADS ? 2048 : 64, bug, in.data, out.data);
}

}  // namespace dn::DN_TARGET
