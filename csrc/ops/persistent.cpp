// The argument checks of the kernels in ops/persistent.h.
#include "ops/persistent.h"

#include "core/require.h"

namespace dn::check {

void persistent_forward(const Launch& launch, const View& z, const Norm& norm, Activation activation, const View& y) {
    norm_statistics(launch, z, norm);
    source({z, norm.table, activation, {}});
    REQUIRE(!y || (same_shape(y, z) && y.dtype == z.dtype));
}

void persistent_backward(const Launch& launch, const Source& dz, const Span<float>& dscales, const Span<float>& dbiases,
                         const View& out) {
    norm_backward(launch, dz, true, dscales, dbiases);
    REQUIRE(out && same_shape(out, dz.values) && out.dtype == dz.values.dtype);
}

}  // namespace dn::check
