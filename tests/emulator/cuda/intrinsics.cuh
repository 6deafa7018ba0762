// Stands in for csrc/cuda/intrinsics.cuh: each instruction as the PTX ISA defines it.
#pragma once

#include <cmath>

#include "cuda/launch.cuh"

namespace dn::DN_TARGET {

inline float from_f16(uint16_t bits) {
    const uint32_t sign = uint32_t(bits & 0x8000) << 16, rest = uint32_t(bits & 0x7fff) << 13;
    if ((bits & 0x7c00) == 0x7c00) return __uint_as_float(sign | 0x7f800000 | rest);
    return __uint_as_float(sign | rest) * 0x1p112f;
}

inline uint16_t to_f16(float value) {
    const uint32_t sign = __float_as_uint(value) >> 16 & 0x8000, rest = __float_as_uint(value) & 0x7fffffff;
    if (value != value) return 0x7fff;
    if (std::fabs(value) >= 65520) return uint16_t(sign | 0x7c00);
    if (std::fabs(value) < 0x1p-14f) return uint16_t(sign | uint32_t(std::nearbyint(std::fabs(value) * 0x1p24f)));
    return uint16_t(sign | (rest - (112u << 23) + 0xfff + (rest >> 13 & 1)) >> 13);
}

}  // namespace dn::DN_TARGET
