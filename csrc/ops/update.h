// The optimisers' steps, and the sums of the gradients that they apply.
#pragma once

#include "core/params.h"

namespace dn {

// A contiguous tensor of any shape, whose dtype is known only at run time.
struct Flat {
    void* data = nullptr;
    Dtype dtype = Dtype::f32;
    int64_t size = 0;
};

// Up to MOST structs, held by value, so that they travel to a GPU with the launch.
template <class T, int MOST>
struct List {
    T items[MOST];
    int size = 0;
};

// The first `decayed` parameters get weight decay. Gradients are multiplied by `gradient_scale`,
// and by `unscale` if there is one. An `unscale` of 0 leaves everything but the gradients alone.
struct Sgd {
    Span<const float> rate;
    float momentum, decay, gradient_scale;
    int64_t decayed;
    Span<const float> unscale;
    DN_FIELDS(rate, momentum, decay, gradient_scale, decayed, unscale)
};

// The entries of Adam's `rate`: the rate itself, 1 / (1 - b1^t) and 1 / (1 - b2^t).
enum AdamEntry { RATE, FIRST_CORRECTION, SECOND_CORRECTION, ADAM_ENTRIES };

// As Sgd. With `decoupled`, decay shrinks the parameters instead of joining their gradients.
struct Adam {
    Span<const float> rate;
    float b1, b2, eps, decay, gradient_scale;
    int64_t decayed;
    bool decoupled;
    Span<const float> unscale;
    DN_FIELDS(rate, b1, b2, eps, decay, gradient_scale, decayed, decoupled, unscale)
};

// Both also clear the gradients, and write the first parameters to `rounded`, if any, in its 16 bits.
DN_KERNEL(sgd, const Launch&, const Sgd&, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Flat& rounded)

DN_KERNEL(adam, const Launch&, const Adam&, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Span<float>& squares, const Flat& rounded)

struct Addition {
    Span<float> sum;
    Flat term;
    DN_FIELDS(sum, term)
};
// As many as fit the 4 KiB of a CUDA kernel's arguments.
using Additions = List<Addition, 96>;

// sum += term, for each. No two may have the same sum.
DN_KERNEL(accumulate, const Launch&, const Additions&)

}  // namespace dn
