// The argument checks of the kernels in core/learning.h.
#include "core/require.h"

namespace dn::check {

void sgd(const Launch&, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities) {
    REQUIRE(parameters && gradients.size == parameters.size && velocities.size == parameters.size);
    REQUIRE(step.rate.size == 1 && step.decayed >= 0 && step.decayed <= parameters.size);
}

}  // namespace dn::check
