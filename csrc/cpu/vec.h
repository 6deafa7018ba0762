// The widest float vector of the instruction set being compiled, in GCC's and Clang's vector syntax.
#pragma once

#include <cstring>

#include "math/activation.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace dn::DN_TARGET {

constexpr int LANES = DN_LANES;
constexpr int REGISTERS = DN_REGISTERS;

template <class T>
struct Lanes {
    typedef T type __attribute__((vector_size(LANES * sizeof(T))));
};
using Vec = Lanes<float>::type;
using Ints = Lanes<int32_t>::type;
using Bits = Lanes<uint32_t>::type;

DN_INLINE Vec splat(float x) { return x - Vec{}; }

DN_INLINE Ints lane_numbers() {
    Ints numbers;
    for (int i = 0; i < LANES; ++i) numbers[i] = i;
    return numbers;
}

// The first `count` lanes come from memory, and the rest are zero.
template <class T>
DN_INLINE auto load_lanes(const T* p, int count = LANES) {
    typename Lanes<T>::type v{};
    if (count == LANES) {
        std::memcpy(&v, p, sizeof v);
    } else {
        typename Lanes<T>::type part{};
        for (int i = 0; i < count; ++i) part[i] = p[i];
        v = part;
    }
    return v;
}

template <class T>
DN_INLINE void store_lanes(T* p, typename Lanes<T>::type v, int count = LANES) {
    if (count == LANES) {
        std::memcpy(p, &v, sizeof v);
    } else {
        T part[LANES];
        std::memcpy(part, &v, sizeof v);
        for (int i = 0; i < count; ++i) p[i] = part[i];
    }
}

DN_INLINE uint16_t first_lanes(int count) { return uint16_t((1u << count) - 1); }

DN_INLINE Vec load(const float* p, int count = LANES) {
#if defined(__AVX512F__)
    if (count != LANES) return _mm512_maskz_loadu_ps(first_lanes(count), p);
#elif defined(__AVX2__) && DN_LANES == 8
    if (count != LANES) return _mm256_maskload_ps(p, __m256i(lane_numbers() < count));
#elif defined(__aarch64__)
    // NEON has no masks, but can move single lanes.
    if (count != LANES) return Vec{count > 0 ? p[0] : 0, count > 1 ? p[1] : 0, count > 2 ? p[2] : 0, 0};
#endif
    return load_lanes(p, count);
}

DN_INLINE void put(float* p, Vec v, int count = LANES) {
#if defined(__AVX512F__)
    if (count != LANES) return _mm512_mask_storeu_ps(p, first_lanes(count), v);
#elif defined(__AVX2__) && DN_LANES == 8
    // Masked stores are slow on AMD, and thin nets have layers of 4 channels.
    if (count == 4) return _mm_storeu_ps(p, _mm256_castps256_ps128(v));
    if (count != LANES) return _mm256_maskstore_ps(p, __m256i(lane_numbers() < count), v);
#elif defined(__aarch64__)
    if (count != LANES) {
        if (count > 0) p[0] = v[0];
        if (count > 1) p[1] = v[1];
        if (count > 2) p[2] = v[2];
        return;
    }
#endif
    store_lanes(p, v, count);
}

DN_INLINE Vec load(const bf16* p, int count = LANES) {
#if defined(__AVX512F__)
    return Vec(Bits(_mm512_maskz_cvtepu16_epi32(0xffff, _mm256_maskz_loadu_epi16(first_lanes(count), p))) << 16);
#elif defined(__AVX2__) && DN_LANES == 8
    return Vec(Bits(_mm256_cvtepu16_epi32(__m128i(load_lanes(&p->bits, count)))) << 16);
#else
    return Vec(__builtin_convertvector(load_lanes(&p->bits, count), Bits) << 16);
#endif
}

// Rounds to nearest, ties to even.
DN_INLINE void put(bf16* p, Vec v, int count = LANES) {
#if defined(__AVX512BF16__)
    return _mm256_mask_storeu_epi16(p, first_lanes(count), __m256i(_mm512_cvtneps_pbh(v)));
#endif
    const Bits bits = Bits(v), rounded = v == v ? (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16 : Bits{} + 0x7fc0u;
    const auto halves = __builtin_convertvector(rounded, Lanes<uint16_t>::type);
#if defined(__AVX512F__)
    _mm256_mask_storeu_epi16(p, first_lanes(count), __m256i(halves));
#else
    store_lanes(&p->bits, halves, count);
#endif
}

DN_INLINE Vec load(const uint8_t* p, int count = LANES) {
    // Widening in two steps is what compilers turn into vector instructions.
    const auto words = __builtin_convertvector(load_lanes(p, count), Lanes<uint16_t>::type);
    return __builtin_convertvector(__builtin_convertvector(words, Ints), Vec) / 255.f;
}

// Calls body(i, count) for each vector of `length` floats. Only the last has count < LANES.
template <class Body>
DN_INLINE void each_vector(int64_t length, Body body) {
    int64_t i = 0;
    for (; i + LANES <= length; i += LANES) body(i, LANES);
    if (i < length) body(i, int(length - i));
}

#define DN_LAMBDA __attribute__((always_inline))

// e^x = 2^k e^r with |r| <= ln(2) / 2, and a polynomial for e^r. Within 2 ulp; 0 below -87.
template <>
struct Exp<Vec> {
    static DN_INLINE Vec of(Vec x) {
        const Vec capped = x > 88.f ? splat(88.f) : x;
        // Adding 1.5 * 2^23 rounds to a whole number, which lands in the low bits.
        const Vec rounded = capped * 1.44269504f + 12582912.f, k = rounded - 12582912.f;
        const Vec r = capped - k * 0.693359375f + k * 2.12194440e-4f;
        Vec p = r * 1.38368461e-3f + 8.37481581e-3f;
        p = p * r + 4.16682251e-2f;
        p = p * r + 1.66664198e-1f;
        p = p * r + 4.99999911e-1f;
        p = (p * r + 1.f) * r + 1.f;
        return x < -87.f ? Vec{} : p * Vec((Bits(rounded) + 127u) << 23);
    }
};

// Calls use(T{}) with the element type of an fp32 or bf16 view.
template <class Use>
DN_INLINE void with_real(const View& view, Use use) {
    if (view.dtype == Dtype::bf16)
        use(bf16{});
    else
        use(float{});
}

}  // namespace dn::DN_TARGET
