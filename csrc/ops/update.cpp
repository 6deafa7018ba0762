// The argument checks of the kernels in ops/update.h.
#include "ops/update.h"

#include "core/require.h"

namespace dn::check {
namespace {

bool is_16_bit(const Launch& launch, const Flat& flat) { return flat.dtype == Dtype::bf16 || (flat.dtype == Dtype::f16 && on_gpu(launch)); }

}  // namespace

void sgd(const Launch& launch, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities, const Flat& rounded) {
    REQUIRE(!rounded.size || (is_16_bit(launch, rounded) && rounded.size <= parameters.size));
    REQUIRE(parameters && gradients.size == parameters.size && velocities.size == parameters.size);
    REQUIRE(step.rate.size == 1 && step.decayed >= 0 && step.decayed <= parameters.size && step.unscale.size <= 1);
}

void adam(const Launch& launch, const Adam& step, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Span<float>& squares, const Flat& rounded) {
    REQUIRE(!rounded.size || (is_16_bit(launch, rounded) && rounded.size <= parameters.size));
    REQUIRE(parameters && gradients.size == parameters.size && velocities.size == parameters.size);
    REQUIRE(squares.size == parameters.size && step.rate.size == ADAM_ENTRIES && step.unscale.size <= 1);
    REQUIRE(step.decayed >= 0 && step.decayed <= parameters.size);
}

void accumulate(const Launch& launch, const Additions& additions) {
    REQUIRE(additions.size > 0);
    for (int i = 0; i < additions.size; ++i) {
        const auto& [sum, term] = additions.items[i];
        REQUIRE(sum && term.size == sum.size && (term.dtype == Dtype::f32 || is_16_bit(launch, term)));
        for (int earlier = 0; earlier < i; ++earlier) REQUIRE(additions.items[earlier].sum.data != sum.data);
    }
}

}  // namespace dn::check
