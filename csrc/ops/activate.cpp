// The argument checks of the kernels in ops/activate.h.
#include "ops/activate.h"

#include "core/require.h"

namespace dn::check {

void activate_forward(const Launch&, const Source& x, Curve curve, const View& y) {
    source(x);
    REQUIRE(int(curve) >= 0 && curve < Curve::count && is_real(y) && same_shape(x.values, y));
}

void activate_backward(const Launch& launch, const Source& x, Curve curve, const View& dy, const View& dx) {
    activate_forward(launch, x, curve, dx);
    REQUIRE(is_real(dy) && same_shape(dy, dx));
}

}  // namespace dn::check
