// The convolutions of the two targets that multiply in bf16. Dense layers become products of blocks,
// and thin ones are first reshaped to fill a block. Everything else is the AVX-512 target's.
#include "cpu/bf16/conv.h"

#include "cpu/bf16/strips.h"
#include "cpu/bf16/winograd.h"
#include "cpu/pointwise.h"
#include "ops/norm.h"

namespace dn::DN_TARGET::blocked {
namespace {

constexpr ConvShape POINTWISE = {1, 1, 0, 1, 1};

// A head's z is fp32 even in a bf16 net, so the input shows the precision, unless it is the image.
bool suits(const View& x, const ConvShape& shape, const View& z) {
    return shape.groups == 1 && (x.dtype == Dtype::bf16 || z.dtype == Dtype::bf16) && shape.stride_y * shape.stride_x <= 16;
}

// AMX multiplies faster than the transforms could feed it.
bool takes_winograd(const Multiplier& multiplier, const View& weights, const ConvShape& shape) {
    return &multiplier == &DOT_PRODUCT && winograd::suits(weights, shape);
}

// A first layer's filters, as those of a 1x1 convolution over whole patches.
View flattened(const View& weights) {
    const int size = weights.h * weights.w * weights.c;
    return {weights.data, weights.dtype, weights.n, 1, 1, size, size};
}

template <const Multiplier& MULTIPLIER>
void forward_with(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const View& z, const Norm& norm) {
    if (!suits(x.values, shape, z)) return conv_forward(launch, x, weights, shape, z, norm);
    if (takes_winograd(MULTIPLIER, weights, shape)) {
        winograd::forward(launch, MULTIPLIER, x, weights, z, norm);
    } else if (is_pointwise(x.values, weights, shape)) {
        Fold fold(weights, MULTIPLIER.narrowest / least(weights.c, weights.n), {x.values, z});
        forward({launch, MULTIPLIER, Grid(fold(x.values), 1, shape, fold(z)), *source_packer(fold(x)), fold.weights}, fold(z), z, norm);
    } else if (takes_patches(x, weights, shape)) {
        forward({launch, MULTIPLIER, Grid(z, 1, POINTWISE, z), *patch_packer(x.values, weights.h, shape, z), flattened(weights)}, z, z, norm);
    } else {
        forward({launch, MULTIPLIER, Grid(x.values, weights.h, shape, z), *source_packer(x), weights}, z, z, norm);
    }
}

template <const Multiplier& MULTIPLIER>
void backward_with(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const Source& dz, const View& dx,
                   const View& dweights) {
    const View& z = dz.values;
    if (!suits(x.values, shape, z)) return conv_backward(launch, x, weights, shape, dz, dx, dweights);
    if (takes_winograd(MULTIPLIER, weights, shape)) {
        winograd::backward(launch, MULTIPLIER, x, weights, dz, dx, dweights);
    } else if (is_pointwise(x.values, weights, shape)) {
        Fold fold(weights, MULTIPLIER.narrowest / least(weights.c, weights.n), {x.values, z, dz.gradient, dx});
        const View gradient = fold.gradient_for(dweights);
        backward({launch, MULTIPLIER, Grid(fold(x.values), 1, shape, fold(z)), *source_packer(fold(x)), fold.weights}, *source_packer(fold(dz)),
                 fold(dx), gradient);
        fold.unfold(gradient, dweights);
    } else if (!dx && takes_patches(x, weights, shape)) {
        backward({launch, MULTIPLIER, Grid(z, 1, POINTWISE, z), *patch_packer(x.values, weights.h, shape, z), flattened(weights)},
                 *source_packer(dz), dx, dweights);
    } else {
        backward({launch, MULTIPLIER, Grid(x.values, weights.h, shape, z), *source_packer(x), weights}, *source_packer(dz), dx, dweights);
    }
}

}  // namespace

const Convolutions with_amx = {forward_with<AMX>, backward_with<AMX>};
const Convolutions with_dot_product = {forward_with<DOT_PRODUCT>, backward_with<DOT_PRODUCT>};

}  // namespace dn::DN_TARGET::blocked
