// The steps of math/update.h over all parameters at once. For each, SGD reads and writes three
// floats, and Adam four.
#include "math/update.h"

#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace dn::DN_TARGET {
namespace {

// Calls body(first, count, decayed) over all parameters, or only clears a skipped step's gradients.
template <class Step, class Body>
void each_stretch(const Launch& launch, const Step& step, const Span<float>& gradients, Body body) {
    constexpr int64_t CHUNK = 4096;
    parallel(launch, ceil_div(gradients.size, CHUNK), [&](int, int64_t begin, int64_t end) {
        const int64_t first = begin * CHUNK, last = least(end * CHUNK, gradients.size);
        const int64_t split = least(most(step.decayed, first), last);
        if (gradient_factor(step) == 0) return std::fill(gradients.data + first, gradients.data + last, 0.f);
        body(first, split - first, true);
        body(split, last - split, false);
    });
}

}  // namespace

void sgd(const Launch& launch, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities) {
    each_stretch(launch, step, gradients, [&](int64_t first, int64_t count, bool decayed) {
        const SgdUpdate update(step, decayed);
        float *p = parameters.data + first, *g = gradients.data + first, *v = velocities.data + first;
        each_vector(count, [=](int64_t i, int n) DN_LAMBDA {
            Vec velocity = load(v + i, n), parameter = load(p + i, n);
            update(load(g + i, n), velocity, parameter);
            put(v + i, velocity, n);
            put(p + i, parameter, n);
            put(g + i, Vec{}, n);
        });
    });
}

void adam(const Launch& launch, const Adam& step, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Span<float>& squares) {
    each_stretch(launch, step, gradients, [&](int64_t first, int64_t count, bool decayed) {
        const AdamUpdate update(step, decayed);
        float *p = parameters.data + first, *g = gradients.data + first;
        float *v = velocities.data + first, *s = squares.data + first;
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) {
            update(g[i], v[i], s[i], p[i]);
            g[i] = 0;
        }
    });
}

}  // namespace dn::DN_TARGET
