// The SGD step of math/sgd.h over all parameters at once. Reads and writes three floats for each.
#include "math/sgd.h"

#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace dn::DN_TARGET {
namespace {

void update(const Sgd step, float decay, int64_t count, float* parameters, float* gradients, float* velocities) {
    const float rate = step.rate[0];
    each_vector(count, [=](int64_t i, int n) DN_LAMBDA {
        Vec velocity = load(velocities + i, n), parameter = load(parameters + i, n);
        sgd_update(step, rate, decay, load(gradients + i, n), velocity, parameter);
        put(velocities + i, velocity, n);
        put(parameters + i, parameter, n);
        put(gradients + i, Vec{}, n);
    });
}

}  // namespace

void sgd(const Launch& launch, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities) {
    constexpr int64_t CHUNK = 4096;
    parallel(launch, ceil_div(parameters.size, CHUNK), [&](int, int64_t begin, int64_t end) {
        const int64_t first = begin * CHUNK, last = least(end * CHUNK, parameters.size);
        const int64_t split = least(most(step.decayed, first), last);
        update(step, step.decay, split - first, &parameters[first], &gradients[first], &velocities[first]);
        update(step, 0, last - split, parameters.data + split, gradients.data + split, velocities.data + split);
    });
}

}  // namespace dn::DN_TARGET
