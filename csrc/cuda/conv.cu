// Chooses a convolution's kernels, by the same rule as ops/conv_operands.py, which prepares their
// operands. Weights in bf16 ask for the tensor cores.
#include "cuda/conv.cuh"

#include "core/require.h"

namespace dn::DN_TARGET {
namespace {

enum class Family { mma, depthwise, first, plain };

Family family_of(const View& weights, const ConvShape& shape) {
    if (weights.dtype == Dtype::bf16) return Family::mma;
    if (shape.groups > 1) return shape.groups == weights.n && weights.c == 1 ? Family::depthwise : Family::plain;
    return weights.h == 3 && weights.c <= 3 ? Family::first : Family::plain;
}

// These kernels read an operand once for each tap and tile, so it must be stored, not computed.
const View& stored(const Source& source) {
    REQUIRE(!source.table);
    pixel_count(source.values);
    return source.values;
}

void require_mma(const Launch& launch, const Convolution& conv, const View& dz) {
    if (!has_mma(launch.device)) throw std::invalid_argument("this build has no tensor-core kernels for this GPU");
    for (const View& view : {conv.x, conv.weights, dz})
        if (view) REQUIRE(view.dtype == Dtype::bf16 && is_aligned(view) && view.stride <= INT32_MAX);
    REQUIRE(conv.weights.h <= 15);
    if (conv.shape.groups > 1) REQUIRE(conv.weights.c % 8 == 0 && conv.weights.n / conv.shape.groups % 8 == 0);
}

}  // namespace

void conv_forward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const View& z, const Norm& norm) {
    const Convolution conv{stored(x), weights, shape};
    // Plain sums of z and z² are exact enough for 16 bits, but would cancel in fp32 where the mean dwarfs the spread.
    const int groups = norm.table && z.dtype != Dtype::f32 ? norm.table.n : 0;
    Partials sums{};
    switch (family_of(weights, shape)) {
        case Family::mma:
            require_mma(launch, conv, {});
            sums = mma_forward(launch, conv, z, groups);
            break;
        case Family::depthwise: sums = depthwise_forward(launch, conv, z, groups); break;
        case Family::first: sums = first_forward(launch, conv, z, groups); break;
        case Family::plain: plain_forward(launch, conv, z); break;
    }
    if (sums.data)
        finish_statistics(launch, sums, z, norm);
    else if (norm.table)
        norm_statistics(launch, z, norm);
}

void conv_backward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const Source& dz,
                   const View& dx, const View& dweights) {
    const Convolution conv{stored(x), weights, shape};
    switch (family_of(weights, shape)) {
        case Family::mma:
            require_mma(launch, conv, dz.values);
            if (dx) mma_input_gradient(launch, conv, stored(dz), dx);
            if (dweights) mma_weight_gradient(launch, conv, stored(dz), dweights);
            break;
        case Family::depthwise:
            if (dx) depthwise_input_gradient(launch, conv, stored(dz), dx);
            if (dweights) depthwise_weight_gradient(launch, conv, stored(dz), dweights);
            break;
        case Family::first:
            if (dx) plain_input_gradient(launch, conv, stored(dz), dx);
            if (dweights) first_weight_gradient(launch, conv, dz, dweights);
            break;
        case Family::plain:
            if (dx) plain_input_gradient(launch, conv, stored(dz), dx);
            if (dweights) plain_weight_gradient(launch, conv, stored(dz), dweights);
            break;
    }
}

}  // namespace dn::DN_TARGET
