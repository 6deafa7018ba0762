// The argument checks of the kernels in ops/dropout.h.
#include "ops/dropout.h"

#include "core/require.h"

namespace dn::check {

void dropout(const Launch&, const Source& x, float probability, int, const Clock& clock, const View& y) {
    source(x);
    REQUIRE(is_real(y) && same_shape(x.values, y) && clock.size == CLOCK_ENTRIES);
    REQUIRE(probability >= 0 && probability < 1);
}

}  // namespace dn::check
