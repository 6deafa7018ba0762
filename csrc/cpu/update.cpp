// The steps of math/update.h over all parameters at once. For each, SGD reads and writes three
// floats, and Adam four, and both write the 16-bit copy. accumulate reads each term and sum once.
#include "math/update.h"

#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace dn::DN_TARGET {
namespace {

constexpr int64_t CHUNK = 4096;  // floats, which stay in the cache from their step to their rounding

void round_chunk(const Span<float>& parameters, const Flat& rounded, int64_t first, int64_t last) {
    const float* from = parameters.data + first;
    bf16* to = static_cast<bf16*>(rounded.data) + first;
    each_vector(least(last, rounded.size) - first, [=](int64_t i, int n) DN_LAMBDA { put(to + i, load(from + i, n), n); });
}

// Calls body(first, count, decayed) over all parameters, or only clears a skipped step's gradients.
template <class Step, class Body>
void each_stretch(const Launch& launch, const Step& step, const Span<float>& parameters, const Span<float>& gradients,
                  const Flat& rounded, Body body) {
    parallel(launch, ceil_div(gradients.size, CHUNK), [&](int, int64_t begin, int64_t end) {
        for (int64_t first = begin * CHUNK; first < end * CHUNK; first += CHUNK) {
            const int64_t last = least(first + CHUNK, gradients.size), split = least(most(step.decayed, first), last);
            if (gradient_factor(step) == 0) {
                std::fill(gradients.data + first, gradients.data + last, 0.f);
                continue;
            }
            body(first, split - first, true);
            body(split, last - split, false);
            if (first < rounded.size) round_chunk(parameters, rounded, first, last);
        }
    });
}

template <class T>
void add(float* sum, const T* term, int64_t count) {
    each_vector(count, [=](int64_t i, int n) DN_LAMBDA { put(sum + i, load(sum + i, n) + load(term + i, n), n); });
}

}  // namespace

void sgd(const Launch& launch, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities, const Flat& rounded) {
    each_stretch(launch, step, parameters, gradients, rounded, [&](int64_t first, int64_t count, bool decayed) {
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
          const Span<float>& velocities, const Span<float>& squares, const Flat& rounded) {
    each_stretch(launch, step, parameters, gradients, rounded, [&](int64_t first, int64_t count, bool decayed) {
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

void accumulate(const Launch& launch, const Additions& additions) {
    int64_t total = 0;
    for (int i = 0; i < additions.size; ++i) total += additions.items[i].sum.size;
    // The workers share out the tensors as if they lay end to end.
    parallel(launch, ceil_div(total, CHUNK), [&](int, int64_t begin, int64_t end) {
        int64_t start = 0;
        for (int i = 0; i < additions.size; ++i) {
            const auto& [sum, term] = additions.items[i];
            const int64_t first = most<int64_t>(begin * CHUNK - start, 0), count = least(end * CHUNK - start, sum.size) - first;
            if (count > 0 && term.dtype == Dtype::bf16) add(sum.data + first, static_cast<const bf16*>(term.data) + first, count);
            if (count > 0 && term.dtype == Dtype::f32) add(sum.data + first, static_cast<const float*>(term.data) + first, count);
            start += sum.size;
        }
    });
}

}  // namespace dn::DN_TARGET
