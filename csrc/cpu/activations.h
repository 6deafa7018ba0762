// math/activation.h's activations in fewer instructions, for the passes that every layer goes through.
#pragma once

#include "cpu/vec.h"

namespace dn::DN_TARGET {

// Both give `b` if either is NaN.
#if defined(__AVX512F__)
DN_INLINE Vec larger(Vec a, Vec b) { return _mm512_maskz_max_ps(0xffff, a, b); }
DN_INLINE Vec smaller(Vec a, Vec b) { return _mm512_maskz_min_ps(0xffff, a, b); }
#elif defined(__AVX2__)
DN_INLINE Vec larger(Vec a, Vec b) { return _mm256_max_ps(a, b); }
DN_INLINE Vec smaller(Vec a, Vec b) { return _mm256_min_ps(a, b); }
#else
DN_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
DN_INLINE Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
#endif

// Its slope is from 0 to 1.
struct VectorPiecewise : Piecewise {
    DN_INLINE Vec value(Vec x) const { return larger(x * slope, x); }
};

// Arithmetic on tensors of T. Its e^x takes x up to 88.
template <class T>
struct Precision {
    // As Exp<Vec>, with no test for overflow. Below -88 the exponent's bits are all zero.
    static DN_INLINE Vec exp(Vec x) {
        x = larger(splat(-88.f), x);
        const Vec rounded = x * 1.44269504f + (12582912.f + 127.f), k = rounded - (12582912.f + 127.f);
        const Vec r = x - k * 0.693359375f + k * 2.12194440e-4f;
        Vec p = r * 1.38368461e-3f + 8.37481581e-3f;
        p = p * r + 4.16682251e-2f;
        p = p * r + 1.66664198e-1f;
        p = p * r + 4.99999911e-1f;
        return ((p * r + 1.f) * r + 1.f) * Vec(Bits(rounded) << 23);
    }
    static DN_INLINE Vec quotient(Vec a, Vec b) { return a / b; }
    static DN_INLINE Vec logistic(Vec x) { return 1.f / (1.f + exp(smaller(splat(88.f), -x))); }
};

#if defined(__AVX512F__)
// All are good to 1e-4, where bf16 rounds by up to 4e-3.
template <>
struct Precision<bf16> {
    static DN_INLINE Vec exp(Vec x) { return exp2(x * 1.44269504f); }
    static DN_INLINE Vec quotient(Vec a, Vec b) { return a * reciprocal(b); }
    // Its power may overflow, since the reciprocal of infinity is 0.
    static DN_INLINE Vec logistic(Vec x) { return reciprocal(1.f + exp2(x * -1.44269504f)); }

  private:
    static DN_INLINE Vec reciprocal(Vec x) { return _mm512_maskz_rcp14_ps(0xffff, x); }
    static DN_INLINE Vec exp2(Vec power) {
        const Vec fraction = _mm512_maskz_reduce_ps(0xffff, power, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
        return _mm512_maskz_scalef_ps(0xffff, ((fraction * 0.07706704f + 0.22764499f) * fraction + 0.69511679f) * fraction + 1.f, power);
    }
};
#endif

template <class T>
struct VectorMish {
    DN_INLINE Vec value(Vec x) const {
        const Vec e = Precision<T>::exp(smaller(splat(20.f), x)), n = e * (e + 2.f);
        return x * Precision<T>::quotient(n, n + 2.f);
    }
    DN_INLINE Vec backward(Vec x, Vec dy) const {
        x = smaller(splat(20.f), x);
        const Vec e = Precision<T>::exp(x), n = e * (e + 2.f), r = Precision<T>::quotient(splat(1.f), n + 2.f);
        return (dy * r) * (n + x * ((e * r) * (4.f * e + 4.f)));
    }
};

template <class T>
struct VectorSwish {
    DN_INLINE Vec value(Vec x) const { return x * Precision<T>::logistic(x); }
    DN_INLINE Vec backward(Vec x, Vec dy) const {
        const Vec s = Precision<T>::logistic(x);
        return dy * (s + x * (s * (1.f - s)));
    }
};

// Calls use(a) with the struct for `activation` on a tensor of T.
template <class T, class Use>
DN_INLINE auto with_vector_activation(Activation activation, Use use) {
    return with_activation(activation, [&](auto act) {
        if constexpr (std::is_same_v<decltype(act), Piecewise>)
            return use(VectorPiecewise{act});
        else if constexpr (std::is_same_v<decltype(act), Mish>)
            return use(VectorMish<T>{});
        else if constexpr (std::is_same_v<decltype(act), Swish>)
            return use(VectorSwish<T>{});
        else
            return use(act);
    });
}

}  // namespace dn::DN_TARGET
