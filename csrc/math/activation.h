// Activations and their derivatives, for a float or a vector of floats. Finite in, finite out.
#pragma once

#include <math.h>

#include "core/params.h"

namespace dn::DN_TARGET {

// Specialised for vectors in cpu/vec.h.
template <class F>
struct Exp {
    static DN_INLINE F of(F x) { return expf(x); }
};

template <class F>
DN_INLINE F logistic(F x) {
    return 1.f / (1.f + Exp<F>::of(-x));
}

// linear, leaky and relu, which differ only in their slope below zero.
struct Piecewise {
    float slope;
    template <class F>
    DN_INLINE F value(F x) const {
        return x > 0.f ? x : x * slope;
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        return x > 0.f ? dy : dy * slope;
    }
};

struct Logistic {
    template <class F>
    DN_INLINE F value(F x) const {
        return logistic(x);
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        const F y = logistic(x);
        return dy * y * (1.f - y);
    }
};

struct Swish {
    template <class F>
    DN_INLINE F value(F x) const {
        return x * logistic(x);
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        const F s = logistic(x);
        return dy * (s + x * (s * (1.f - s)));
    }
};

// tanh(softplus(x)) = n / (n + 2) with n = e^x (e^x + 2): one exp and one division.
// Past 20 that is 1 in fp32, and n would soon overflow.
struct Mish {
    template <class F>
    static DN_INLINE F capped(F x) {
        return x > 20.f ? F{} + 20.f : x;
    }
    template <class F>
    DN_INLINE F value(F x) const {
        const F e = Exp<F>::of(capped(x)), n = e * (e + 2.f);
        return x * (n / (n + 2.f));
    }
    template <class F>
    DN_INLINE F backward(F x, F dy) const {
        x = capped(x);
        const F e = Exp<F>::of(x), n = e * (e + 2.f), r = 1.f / (n + 2.f);
        return dy * (n * r + x * ((4.f * e * r) * ((e + 1.f) * r)));
    }
};

// Calls use(a) with the struct for `activation`.
template <class Use>
DN_INLINE auto with_activation(Activation activation, Use use) {
    switch (activation) {
        case Activation::logistic: return use(Logistic{});
        case Activation::mish: return use(Mish{});
        case Activation::swish: return use(Swish{});
        default:
            return use(Piecewise{activation == Activation::linear  ? 1.f
                                 : activation == Activation::leaky ? .1f
                                                                   : 0.f});
    }
}

}  // namespace dn::DN_TARGET
