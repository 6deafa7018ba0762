// The last step of a weight gradient: adds the shares of its sum that blocks left in the workspace, in
// a fixed order. Reads each share once.
#include "cuda/sums.cuh"

namespace dn::DN_TARGET {
namespace {

__global__ void __launch_bounds__(THREADS) add_shares_kernel(const float* shares, int count, int64_t size, int lanes, float* out) {
    const int lines = THREADS / lanes;
    const int64_t i = int64_t(blockIdx.x) * lanes + threadIdx.x % lanes;
    Floats<1> mine{};
    if (i < size) {
#pragma unroll 4
        for (int share = threadIdx.x / lanes; share < count; share += lines) mine[0] += shares[share * size + i];
    }
    const float total = sum_lines(shared<LineSums>(), mine, lanes, lines);
    if (int(threadIdx.x) < lanes && i < size) out[i] = total;
}

}  // namespace

void add_shares(const Launch& launch, int count, const View& out) {
    // Few weights have many shares, and then several threads add each weight's.
    int lanes = THREADS;
    while (lanes > 8 && count > 8 * THREADS / lanes) lanes /= 2;
    run<LineSums>(launch, add_shares_kernel, dim3(unsigned(ceil_div(out.size(), lanes))), THREADS, launch.workspace.data, count, out.size(),
                  lanes, out.at<float>(0));
}

}  // namespace dn::DN_TARGET
