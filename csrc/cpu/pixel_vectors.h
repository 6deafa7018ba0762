// Vectors of image bytes, for cpu/augment.cpp. A vector of pixels has one in each 32-bit lane, in its
// low C bytes. Each function has a form for AVX2 and AVX-512, and a plain one with the same result.
#pragma once

#include "cpu/vec.h"
#include "math/augment.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace dn::DN_TARGET {

constexpr int VECTOR_BYTES = sizeof(Vec);
typedef uint16_t Words __attribute__((vector_size(VECTOR_BYTES)));

// AVX-512's are masked where GCC 12 warns of a plain form's own undefined operand.
template <>
struct Real<Vec> {
#if DN_LANES == 16
    static DN_INLINE Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(0xffff, a, b); }
    static DN_INLINE Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(0xffff, a, b); }
#elif DN_LANES == 8
    static DN_INLINE Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
    static DN_INLINE Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
#elif defined(__x86_64__)
    static DN_INLINE Vec min(Vec a, Vec b) { return _mm_min_ps(a, b); }
    static DN_INLINE Vec max(Vec a, Vec b) { return _mm_max_ps(a, b); }
#else
    static DN_INLINE Vec min(Vec a, Vec b) { return a < b ? a : b; }
    static DN_INLINE Vec max(Vec a, Vec b) { return a > b ? a : b; }
#endif
    static DN_INLINE Vec abs(Vec x) { return Vec(Bits(x) & 0x7fffffffu); }
};

DN_INLINE Bits load_bytes(const void* p) {
    Bits bits;
    std::memcpy(&bits, p, sizeof bits);
    return bits;
}

#if DN_LANES >= 8

#if DN_LANES == 16
#define DN_WIDE(name) _mm512_##name
using Wide = __m512i;
#else
#define DN_WIDE(name) _mm256_##name
using Wide = __m256i;
#endif

// Both taps' weights as signed bytes. They are negated, since -128 fits where 128 does not.
DN_INLINE uint16_t packed_weight(int weight) { return uint16_t(uint8_t(weight - WHOLE_WEIGHT) | uint8_t(-weight) << 8); }

// Mixes each pair of neighbouring bytes. In every 128 bits, the results of `a` come before those of `b`.
DN_INLINE Bits mix_pairs(Wide a, Wide a_weights, Wide b, Wide b_weights) {
    const auto mixed = [](Wide pairs, Wide weights) DN_LAMBDA {
        return DN_WIDE(mulhrs_epi16)(DN_WIDE(maddubs_epi16)(pairs, weights), DN_WIDE(set1_epi16)(-(1 << (15 - WEIGHT_BITS))));
    };
    return Bits(DN_WIDE(packus_epi16)(mixed(a, a_weights), mixed(b, b_weights)));
}

DN_INLINE Bits mix_bytes(Bits first, Bits second, Words weights) {
    const Wide a = Wide(first), b = Wide(second);
    return mix_pairs(DN_WIDE(unpacklo_epi8)(a, b), Wide(weights), DN_WIDE(unpackhi_epi8)(a, b), Wide(weights));
}

// Picks bytes within every 128 bits. An index of 0x80 gives 0.
DN_INLINE Wide pick_bytes(Wide bytes, uint32_t first, uint32_t second, uint32_t third, uint32_t fourth) {
    const Ints place = lane_numbers() & 3;
    const Bits low = place == 0 ? Bits{} + first : Bits{} + second, high = place == 2 ? Bits{} + third : Bits{} + fourth;
    return DN_WIDE(shuffle_epi8)(bytes, Wide(place < 2 ? low : high));
}

// Where each of a vector's pixels finds its taps in a strip, and their weights.
struct TapVector {
    int32_t places[LANES] = {};
    uint64_t weights[2][LANES / 2] = {};  // in the order of mix_pairs

    void set(int lane, int place, int weight) {
        places[lane] = place;
        weights[lane / 2 % 2][lane / 4 * 2 + lane % 2] = packed_weight(weight) * 0x0001000100010001u;
    }
};

// One load of 8 bytes has both taps. Gather instructions are slower, on AMD above all.
template <int C>
DN_INLINE Bits resample(const uint8_t* strip, const TapVector& taps) {
    const auto one = [&](int i) DN_LAMBDA {
        int64_t bytes;
        std::memcpy(&bytes, strip + taps.places[i], sizeof bytes);
        return _mm256_set1_epi64x(bytes);
    };
    const auto four = [&](int i) DN_LAMBDA {
        return _mm256_blend_epi32(_mm256_blend_epi32(one(i), one(i + 1), 0x0c), _mm256_blend_epi32(one(i + 4), one(i + 5), 0xc0), 0xf0);
    };
    const auto pairs = [&](int i) DN_LAMBDA {
#if DN_LANES == 16
        const Wide loaded = _mm512_maskz_inserti64x4(0xff, _mm512_castsi256_si512(four(i)), four(i + 8), 1);
#else
        const Wide loaded = four(i);
#endif
        return C == 1 ? loaded : pick_bytes(loaded, 0x04010300, 0x80800502, 0x0c090b08, 0x80800d0a);
    };
    return mix_pairs(pairs(0), Wide(load_bytes(taps.weights[0])), pairs(2), Wide(load_bytes(taps.weights[1])));
}

DN_INLINE Ints channel_of(Bits pixels, uint32_t c) {
    const uint32_t first = 0x80808000 + c;
    return Ints(pick_bytes(Wide(pixels), first, first + 4, first + 8, first + 12));
}

// It writes a whole vector, of which the last quarter means nothing.
DN_INLINE void store_triples(uint8_t* out, Bits pixels) {
    const Wide triples = pick_bytes(Wide(pixels), 0x04020100, 0x09080605, 0x0e0d0c0a, 0);
    const Wide without_gaps = Wide(lane_numbers() + lane_numbers() / 3);
#if DN_LANES == 16
    const Wide packed = _mm512_maskz_permutexvar_epi32(0xffff, without_gaps, triples);
#else
    const Wide packed = _mm256_permutevar8x32_epi32(triples, without_gaps);
#endif
    std::memcpy(out, &packed, sizeof packed);
}

#undef DN_WIDE

#else

DN_INLINE uint16_t packed_weight(int weight) { return uint16_t(weight); }

// The even bytes, and then the odd ones.
DN_INLINE Bits mix_bytes(Bits first, Bits second, Words weights) {
    const Words a = Words(first), b = Words(second);
    return Bits(mix(a & 255, b & 255, weights) | mix(a >> 8, b >> 8, weights) << 8);
}

struct TapVector {
    int32_t places[LANES] = {};
    uint32_t weights[LANES] = {};

    void set(int lane, int place, int weight) {
        places[lane] = place;
        weights[lane] = packed_weight(weight) * 0x00010001u;
    }
};

template <int C>
DN_INLINE Bits resample(const uint8_t* strip, const TapVector& taps) {
    const auto pixels = [&](int skip) DN_LAMBDA {
        uint32_t lanes[LANES];
        for (int i = 0; i < LANES; ++i) std::memcpy(&lanes[i], strip + taps.places[i] + skip, sizeof lanes[i]);
        return Bits{lanes[0], lanes[1], lanes[2], lanes[3]};
    };
    return mix_bytes(pixels(0), pixels(C), Words(load_bytes(taps.weights)));
}

DN_INLINE Ints channel_of(Bits pixels, uint32_t c) { return Ints(pixels >> 8 * c & 255); }

DN_INLINE void store_triples(uint8_t* out, Bits pixels) {
    for (int i = 0; i < LANES; ++i) {
        const uint32_t pixel = pixels[i];
        std::memcpy(out + 3 * i, &pixel, sizeof pixel);
    }
}

#endif

// Packs the pixels side by side. It may write a whole vector.
template <int C>
DN_INLINE void store_pixels(uint8_t* out, Bits pixels) {
    if constexpr (C == 1)
        store_lanes(out, __builtin_convertvector(pixels, Lanes<uint8_t>::type));
    else
        store_triples(out, pixels);
}

}  // namespace dn::DN_TARGET
