// The argument checks of the kernels in ops/update.h.
#include "ops/update.h"

#include "core/require.h"

namespace dn::check {

void sgd(const Launch&, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities) {
    REQUIRE(parameters && gradients.size == parameters.size && velocities.size == parameters.size);
    REQUIRE(step.rate.size == 1 && step.decayed >= 0 && step.decayed <= parameters.size && step.unscale.size <= 1);
}

void adam(const Launch&, const Adam& step, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Span<float>& squares) {
    REQUIRE(parameters && gradients.size == parameters.size && velocities.size == parameters.size);
    REQUIRE(squares.size == parameters.size && step.rate.size == ADAM_ENTRIES && step.unscale.size <= 1);
    REQUIRE(step.decayed >= 0 && step.decayed <= parameters.size);
}

}  // namespace dn::check
