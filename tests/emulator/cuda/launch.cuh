// Stands in for csrc/cuda/launch.cuh, so that the real .cu files compile as C++ and run on the CPU.
#pragma once

#include <cstring>
#include <functional>
#include <stdexcept>

#include "core/kernels.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned first = 1, unsigned second = 1, unsigned third = 1) : x(first), y(second), z(third) {}
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();

inline float __uint_as_float(uint32_t bits) {
    float value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

inline uint32_t __float_as_uint(float value) {
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

namespace emulator {

extern bool reversed;  // run blocks and threads last to first
void* shared_memory(size_t bytes);
void run_grid(dim3 blocks, int threads, size_t shared_bytes, const std::function<void()>& thread);

}  // namespace emulator

namespace dn::DN_TARGET {

struct NoSharedMemory {};

template <class Shared>
Shared& shared() {
    return *static_cast<Shared*>(emulator::shared_memory(sizeof(Shared)));
}

template <class Shared = NoSharedMemory, class... Parameters, class... Arguments>
void run(const Launch&, void (*kernel)(Parameters...), dim3 blocks, int threads, Arguments... arguments) {
    static_assert((sizeof(Parameters) + ... + 0) <= 4096, "CUDA passes at most 4 KiB of arguments");
    static_assert((std::is_trivially_copyable_v<Parameters> && ...), "kernel arguments are copied as bytes");
    emulator::run_grid(blocks, threads, sizeof(Shared), [&] { kernel(arguments...); });
}

}  // namespace dn::DN_TARGET
