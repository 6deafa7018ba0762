// A convolution's arithmetic on pixels that are already in scratch. conv.cpp does the geometry.
// A tap is one position in the filter; its offset leads from a pixel's base to the input it reads.
#pragma once

#include "cpu/gemm.h"

namespace dn::DN_TARGET {

struct Taps {
    Offsets offsets;
    Offsets indices;  // each tap's place among the size x size of the weights
    int together = 1;  // each so many pixels lie end to end in every operand, so a depthwise filter takes them as one
};

// out(pixel) = the sum over taps of in(pixel + tap) x weights(tap).
class Filter {
  public:
    virtual ~Filter() = default;
    virtual void apply(int pixels, const float* in, const int32_t* bases, const Scattered& out, Lookahead) const = 0;
};

// One worker's running sum of the weights' gradient.
class FilterGradient {
  public:
    virtual ~FilterGradient() = default;
    // Pixel i of dz is at dz + i * stride, and its inputs are at x + bases[i] + tap.
    virtual void add(int pixels, const float* x, const int32_t* bases, const float* dz, int64_t stride, Lookahead) = 0;
    // Writes or adds the sum for some filters to the weights' layout.
    virtual void unpack(int first_filter, int end_filter, float* out, bool accumulate) const = 0;
};

// `transposed` maps output channels to input channels, for the input's gradient.
std::unique_ptr<Filter> dense_filter(const Launch&, const View& weights, int groups, const Taps&, bool transposed);
std::unique_ptr<FilterGradient> dense_gradient(const View& weights, int groups, const Taps&);

std::unique_ptr<Filter> depthwise_filter(const View& weights, const Taps&);
std::unique_ptr<FilterGradient> depthwise_gradient(const View& weights, const Taps&);

}  // namespace dn::DN_TARGET
