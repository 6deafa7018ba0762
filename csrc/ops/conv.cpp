// The argument checks of the kernels in ops/conv.h.
#include "ops/conv.h"

#include "core/require.h"

namespace dn::check {
namespace {

void convolution(const Launch& launch, const View& x, const View& weights, const ConvShape& s, const View& z) {
    REQUIRE(s.stride_y > 0 && s.stride_x > 0 && s.pad >= 0 && s.dilation > 0 && s.groups > 0);
    REQUIRE((is_dense_f32(weights) || (on_gpu(launch) && weights && weights.dtype == Dtype::bf16)) && weights.h == weights.w);
    REQUIRE(int64_t(weights.c) * s.groups == x.c && weights.n == z.c && z.c % s.groups == 0);
    const int64_t spare = 2 * int64_t(s.pad) - int64_t(weights.h - 1) * s.dilation - 1;
    REQUIRE(x.n == z.n && x.h + spare >= 0 && x.w + spare >= 0);
    REQUIRE(z.h == (x.h + spare) / s.stride_y + 1 && z.w == (x.w + spare) / s.stride_x + 1);
}

}  // namespace

void conv_forward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape,
                  const View& z, const Norm& norm) {
    source(x);
    REQUIRE(is_real(z));
    convolution(launch, x.values, weights, shape, z);
    if (norm.table) norm_statistics(launch, z, norm);
}

void conv_backward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape,
                   const Source& dz, const View& dx, const View& dweights) {
    source(x);
    source(dz);
    convolution(launch, x.values, weights, shape, dz.values);
    if (dx) REQUIRE(is_real(dx) && same_shape(dx, x.values));
    if (dweights) REQUIRE(is_dense_f32(dweights) && same_shape(dweights, weights));
}

}  // namespace dn::check
