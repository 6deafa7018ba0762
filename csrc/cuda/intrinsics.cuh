// The only file that holds PTX. The emulator in tests/ replaces it.
#pragma once

#include "cuda/launch.cuh"

namespace dn::DN_TARGET {

__device__ __forceinline__ float from_f16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

// Rounds to nearest, ties to even. Too large a value becomes infinite, which loss scaling relies on.
__device__ __forceinline__ uint16_t to_f16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

}  // namespace dn::DN_TARGET
