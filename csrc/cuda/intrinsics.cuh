// The only file that holds PTX. The emulator in tests/ replaces it.
#pragma once

#include "cuda/launch.cuh"

// Ampere brought mma.sync in bf16, cp.async, and conversions of two floats at once.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define DN_AMPERE 1
#else
#define DN_AMPERE 0
#endif

namespace dn::DN_TARGET {

// One access of sizeof(V) bytes, which must be aligned to that size.
template <class V>
__device__ __forceinline__ V load_vector(const void* from) {
    return *static_cast<const V*>(from);
}

template <class V>
__device__ __forceinline__ void store_vector(void* to, const V& value) {
    *static_cast<V*>(to) = value;
}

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

__device__ __forceinline__ uint32_t to_f16_pair(float low, float high) {
#if DN_AMPERE
    uint32_t bits;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
#else
    return to_f16(low) | uint32_t(to_f16(high)) << 16;
#endif
}

__device__ __forceinline__ uint32_t to_bf16_pair(float low, float high) {
#if DN_AMPERE
    uint32_t bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
#else
    const auto round = [](float value) {
        const uint32_t bits = __float_as_uint(value);
        return value == value ? (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16 : 0x7fffu;
    };
    return round(low) | round(high) << 16;
#endif
}

// One instruction each, within two units in the last place. Infinities and NaNs behave as usual.
__device__ __forceinline__ float quick_exp2(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

__device__ __forceinline__ float quick_reciprocal(float x) {
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

// Only for code under DN_AMPERE from here on.

__device__ __forceinline__ uint32_t shared_address(const void* pointer) { return uint32_t(__cvta_generic_to_shared(pointer)); }

// Starts to copy 16 aligned bytes from global to shared memory, or zeros unless `there`; then `from` is
// not read. With REREAD, the data also stays in the L1 cache.
template <bool REREAD>
__device__ __forceinline__ void copy_async(void* to, const void* from, bool there) {
    if constexpr (REREAD)
        asm volatile("{ .reg .pred ignore; setp.eq.u32 ignore, %2, 0; cp.async.ca.shared.global [%0], [%1], 16, ignore; }"
                     :
                     : "r"(shared_address(to)), "l"(from), "r"(uint32_t(there))
                     : "memory");
    else
        asm volatile("{ .reg .pred ignore; setp.eq.u32 ignore, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, ignore; }"
                     :
                     : "r"(shared_address(to)), "l"(from), "r"(uint32_t(there))
                     : "memory");
}

// Closes a batch of this thread's copies.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most PENDING of this thread's batches are unfinished.
template <int PENDING>
__device__ __forceinline__ void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// A warp loads four 8 x 8 matrices of 16-bit values. Lane l gives row l % 8 of matrix l / 8, and gets
// from each matrix columns 2 (l % 4) and the next of row l / 4, or those of its transpose.
template <bool TRANSPOSE>
__device__ __forceinline__ void load_matrices(uint32_t (&to)[4], const void* row) {
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(shared_address(row))
                     : "memory");
}

// A warp adds a 16 x 16 matrix times a 16 x 8 one, in bf16, to 16 x 8 sums in fp32.
__device__ __forceinline__ void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

}  // namespace dn::DN_TARGET
