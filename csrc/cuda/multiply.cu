// y = x * gate, and the gate's gradient, NHWC. Each reads x once and writes once.
#include "cuda/reduce.cuh"

namespace dn::DN_TARGET {
namespace {

struct Product {
    Source x, gate;
    int64_t repeats;  // pixels of x for each of the gate's
    __device__ float operator()(int64_t pixel, int c) const {
        return read(x, pixel, c) * read(gate, quotient(pixel, repeats), gate.values.c > 1 ? c : 0);
    }
};

struct OverChannels {
    Source x;
    View dy;
    int repeats;  // channels of x for each of the gate's
    __device__ float operator()(int64_t pixel, int first) const {
        float sum = 0;
        for (int c = first; c < first + repeats; ++c) sum += read(x, pixel, c) * read(dy, pixel, c);
        return sum;
    }
};

struct OverPixels {
    Source x;
    View dy, dgate;
    __device__ void add(int64_t pixel, int c, int, float& sum, float&) const { sum += read(x, pixel, c) * read(dy, pixel, c); }
    __device__ void finish(int c, int group, double sum, double) const { write(dgate, group, c, float(sum)); }
};

}  // namespace

void multiply(const Launch& launch, const Source& x, const Source& gate, const View& y) {
    fill(launch, y, Product{x, gate, y.pixels() / gate.values.pixels()});
}

void gate_gradient(const Launch& launch, const Source& x, const View& dy, const View& dgate) {
    if (dgate.pixels() < dy.pixels())
        sum_columns(launch, dgate.n, dy.pixels() / dgate.n, dy.c, OverPixels{x, dy, dgate});
    else
        fill(launch, dgate, OverChannels{x, dy, dy.c / dgate.c});
}

}  // namespace dn::DN_TARGET
