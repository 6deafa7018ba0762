// A kernel that rotates 64 floats through shared memory, with a choice of bugs for the emulator to catch.
#include "cuda/intrinsics.cuh"

namespace dn::DN_TARGET {
namespace {

// clang-format off
enum Bug { NONE, MISSING_BARRIER, OVERRUN, SHARED_OVERRUN, EARLY_EXIT, TOO_MANY_THREADS, UNWRITTEN, OVERREAD,
           NONE_ASYNC, SHORT_WAIT, MISALIGNED, ASYNC_OVERREAD, BANK_CONFLICT, DIVERGENT_WARP };
// clang-format on

struct alignas(16) Ring {
    float values[64];
};

// The same through asynchronous copies, with an ldmatrix on the way.
__global__ void rotate_async_kernel(int bug, const float* in, float* out) {
    float* ring = shared<Ring>().values;
    const int i = threadIdx.x;
    if (i < 16) copy_async<false>(ring + 4 * i, in + 4 * i + (bug == MISALIGNED) + 4 * (bug == ASYNC_OVERREAD), true);
    commit_copies();
    bug == SHORT_WAIT ? wait_for_copies<1>() : wait_for_copies<0>();
    __syncthreads();
    uint32_t unused[4];
    if (bug != DIVERGENT_WARP || i > 0) load_matrices<false>(unused, ring + i % 8 * (bug == BANK_CONFLICT ? 8 : 4));
    out[i] = ring[(i + 1) % 64];
    __syncthreads();
    wait_for_copies<0>();
}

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
    run<Ring>(launch, bug < NONE_ASYNC ? rotate_kernel : rotate_async_kernel, dim3(1), bug == TOO_MANY_THREADS ? 2048 : 64, bug, in.data,
              out.data);
}

}  // namespace dn::DN_TARGET
