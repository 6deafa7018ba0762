// The argument checks of the kernels in ops/multiply.h.
#include "ops/multiply.h"

#include "core/require.h"

namespace dn::check {
namespace {

void gating(const View& x, const View& gate) {
    const bool per_channel = gate.c == x.c && gate.h == 1 && gate.w == 1 && (gate.n == 1 || gate.n == x.n);
    REQUIRE(per_channel || (same_grid(gate, x) && (gate.c == 1 || gate.c == x.c)));
}

}  // namespace

void multiply(const Launch&, const Source& x, const Source& gate, const View& y) {
    source(x);
    source(gate);
    REQUIRE(is_real(y) && same_shape(x.values, y));
    gating(y, gate.values);
}

void gate_gradient(const Launch&, const Source& x, const View& dy, const View& dgate) {
    source(x);
    REQUIRE(is_real(dy) && is_real(dgate) && same_shape(x.values, dy));
    gating(dy, dgate);
}

}  // namespace dn::check
