// out = a + b, NHWC: route's copy, shortcut's sum, and batch norm with its activation.
// Reads each input once and writes once.
#include "cuda/element.cuh"

namespace dn::DN_TARGET {
namespace {

struct Sum {
    Source a, b;
    __device__ float operator()(int64_t pixel, int c) const {
        return c < b.values.c ? read(a, pixel, c) + read(b, pixel, c) : read(a, pixel, c);
    }
};

}  // namespace

void store(const Launch& launch, const Source& a, const Source& b, const View& out) { fill(launch, out, Sum{a, b}); }

}  // namespace dn::DN_TARGET
