// The argument checks of the kernels in ops/norm.h.
#include "ops/norm.h"

#include "core/require.h"

namespace dn::check {
namespace {

void normalising(const Norm& norm) {
    const int64_t channels = norm.biases.size;
    table(norm.table, channels);
    if (!norm.scales) return;
    REQUIRE(norm.scales.size == channels);
    REQUIRE(norm.rolling_mean.size == channels && norm.rolling_variance.size == channels);
}

}  // namespace

void norm_fixed(const Launch&, const Norm& norm) {
    normalising(norm);
    REQUIRE(norm.table.n == 1);
}

void norm_statistics(const Launch& launch, const View& z, const Norm& norm) {
    normalising(norm);
    REQUIRE(is_real(z) && norm.scales.size == z.c && z.n % norm.table.n == 0);
    REQUIRE(norm.table.n == most<int64_t>(norm.momentum.of_group.size, 1) && (norm.table.n == 1 || on_gpu(launch)));
}

void norm_backward(const Launch&, const Source& dz, bool, const Span<float>& dscales,
                   const Span<float>& dbiases) {
    source(dz);
    REQUIRE(dz.gradient && dbiases.size == dz.values.c && (!dscales || dscales.size == dbiases.size));
}

}  // namespace dn::check
