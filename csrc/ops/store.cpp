// The argument checks of the kernels in ops/store.h.
#include "ops/store.h"

#include "core/require.h"

namespace dn::check {

void store(const Launch&, const Source& a, const Source& b, const View& out) {
    source(a);
    REQUIRE(is_real(out) && same_shape(a.values, out));
    if (!b.values) return;
    source(b);
    REQUIRE(same_grid(b.values, out) && b.values.c <= out.c && !a.gradient && !b.gradient);
    if (a.table && b.table) REQUIRE(a.table.n == b.table.n || a.table.n == 1 || b.table.n == 1);
}

}  // namespace dn::check
