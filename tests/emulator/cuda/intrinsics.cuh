// Stands in for csrc/cuda/intrinsics.cuh: each instruction as the PTX ISA defines it.
#pragma once

#include <cmath>

#include "cuda/launch.cuh"

#define DN_AMPERE 1

namespace dn::DN_TARGET {

inline void require_aligned(const void* address, size_t bytes) {
    if (reinterpret_cast<uintptr_t>(address) % bytes) emulator::fail("a misaligned vector");
}

template <class V>
V load_vector(const void* from) {
    require_aligned(from, sizeof(V));
    emulator::require_in_a_buffer(from, sizeof(V));
    V value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class V>
void store_vector(void* to, const V& value) {
    require_aligned(to, sizeof(V));
    std::memcpy(to, &value, sizeof value);
}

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

inline uint16_t to_bf16(float value) {
    const uint32_t kept = __float_as_uint(value) >> 16, lost = __float_as_uint(value) & 0xffff;
    return value != value ? 0x7fff : uint16_t(kept + (lost > 0x8000 || (lost == 0x8000 && kept % 2)));
}

inline uint32_t to_f16_pair(float low, float high) { return to_f16(low) | uint32_t(to_f16(high)) << 16; }
inline uint32_t to_bf16_pair(float low, float high) { return to_bf16(low) | uint32_t(to_bf16(high)) << 16; }

inline float flushed(float x) { return std::fabs(x) < 0x1p-126f ? std::copysign(0.f, x) : x; }
inline float quick_exp2(float x) { return flushed(std::exp2(x)); }
inline float quick_reciprocal(float x) { return flushed(1 / flushed(x)); }

inline void require_ampere() {
    if (emulator::architecture < 80) emulator::fail("an instruction that this architecture lacks");
}

template <bool REREAD>
void copy_async(void* to, const void* from, bool there) {
    require_ampere();
    require_aligned(to, 16);
    require_aligned(from, 16);
    emulator::start_copy(to, there ? from : nullptr);
}

inline void commit_copies() { emulator::commit_copies(); }

template <int PENDING>
void wait_for_copies() {
    emulator::finish_copies(PENDING);
}

// What each lane of the warp gave as `mine`.
template <class T>
class Lanes {
  public:
    explicit Lanes(const T& mine) {
        emulator::Offer offer;
        static_assert(sizeof mine <= sizeof offer);
        std::memcpy(&offer, &mine, sizeof mine);
        all = emulator::exchange(offer);
    }
    T operator[](int lane) const {
        T value;
        std::memcpy(&value, all + lane, sizeof value);
        return value;
    }

  private:
    const emulator::Offer* all;
};

// ldmatrix.m8n8.x4: lanes 8 m to 8 m + 7 name the rows of matrix m. Each four lanes in turn get a
// whole row of every matrix, or with .trans a whole column.
template <bool TRANSPOSE>
void load_matrices(uint32_t (&to)[4], const void* row) {
    struct Row {
        uint16_t values[8];
        uintptr_t banks;
    } mine{{}, reinterpret_cast<uintptr_t>(row) / 16 % 8};
    require_aligned(row, 16);
    emulator::require_in_shared_memory(row, 16);
    std::memcpy(mine.values, row, 16);
    const Lanes<Row> rows(mine);
    const int lane = threadIdx.x % 32;
    // A GPU would only be slower, but no other test could show it.
    for (int other = lane / 8 * 8; other < lane; ++other)
        if (rows[other].banks == mine.banks) emulator::fail("a bank conflict in ldmatrix");
    for (int m = 0; m < 4; ++m) {
        const auto element = [&](int i) -> uint32_t {
            const int line = lane / 4, place = lane % 4 * 2 + i;
            return TRANSPOSE ? rows[8 * m + place].values[line] : rows[8 * m + line].values[place];
        };
        to[m] = element(0) | element(1) << 16;
    }
}

// mma.m16n8k16, from "Matrix Fragments for mma.m16n8k16 with floating point type". With groupID = lane / 4
// and threadID_in_group = lane % 4, a lane's i-th element is at
//   A: row groupID + 8 (i / 2 % 2), column 2 threadID_in_group + i % 2 + 8 (i / 4)
//   B: row 2 threadID_in_group + i % 2 + 8 (i / 2), column groupID
//   C: row groupID + 8 (i / 2), column 2 threadID_in_group + i % 2
inline void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    struct Fragments {
        uint16_t a[8], b[4];
    } mine;
    static float A[16][16], B[16][8];  // gathered by the lane that goes on first
    const uint32_t b[2] = {b0, b1};
    require_ampere();
    std::memcpy(mine.a, a, sizeof mine.a);
    std::memcpy(mine.b, b, sizeof mine.b);
    const Lanes<Fragments> lanes(mine);
    const int me = threadIdx.x % 32;
    if (me == (emulator::reversed ? 31 : 0)) {
        for (int lane = 0; lane < 32; ++lane) {
            const Fragments given = lanes[lane];
            const int group = lane / 4, thread = lane % 4;
            for (int i = 0; i < 8; ++i)
                A[group + 8 * (i / 2 % 2)][2 * thread + i % 2 + 8 * (i / 4)] = __uint_as_float(uint32_t(given.a[i]) << 16);
            for (int i = 0; i < 4; ++i) B[2 * thread + i % 2 + 8 * (i / 2)][group] = __uint_as_float(uint32_t(given.b[i]) << 16);
        }
    }
    for (int k = 0; k < 16; ++k)
        for (int i = 0; i < 4; ++i) sums[i] += A[me / 4 + 8 * (i / 2)][k] * B[k][me % 4 * 2 + i % 2];
}

}  // namespace dn::DN_TARGET
