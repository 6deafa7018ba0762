// Stands in for csrc/cuda/launch.cuh, so that the real .cu files compile as C++ and run on the CPU.
#pragma once

#include <cstring>
#include <functional>
#include <stdexcept>

#include "core/kernels.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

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

extern bool reversed;     // run blocks and threads last to first
extern int architecture;  // what the kernels count as compiled for
extern bool counting;     // launches are only checked and counted
extern int64_t launches;

// Ends the launch with this error once the block has run.
void fail(const char* reason);
void require_in_shared_memory(const void* start, size_t bytes);
void require_in_a_buffer(const void* start, size_t bytes);  // or in shared memory

// Each lane of a warp gives up to 32 bytes, waits for the others, and gets every lane's.
struct alignas(16) Offer {
    unsigned char bytes[32];
};
const Offer* exchange(const Offer& mine);

// A thread's asynchronous copies of 16 bytes. Without `from`, a copy writes zeros.
void start_copy(void* to, const void* from);
void commit_copies();
void finish_copies(size_t batches_left);

void* shared_memory(size_t bytes);
void run_grid(dim3 blocks, int threads, size_t shared_bytes, const std::function<void()>& thread);

}  // namespace emulator

namespace dn::DN_TARGET {

struct NoSharedMemory {};

template <class Shared>
Shared& shared() {
    return *static_cast<Shared*>(emulator::shared_memory(sizeof(Shared)));
}

// So few that the kernels' loops over tiles and pixels run at the tests' sizes.
inline int multiprocessors(const Launch&) { return 2; }

template <class... Parameters>
int architecture_of(int, void (*)(Parameters...)) {
    return emulator::architecture;
}

template <class Shared = NoSharedMemory, class... Parameters, class... Arguments>
void run(const Launch&, void (*kernel)(Parameters...), dim3 blocks, int threads, Arguments... arguments) {
    static_assert((sizeof(Parameters) + ... + 0) <= 4096, "CUDA passes at most 4 KiB of arguments");
    static_assert((std::is_trivially_copyable_v<Parameters> && ...), "kernel arguments are copied as bytes");
    emulator::run_grid(blocks, threads, sizeof(Shared), [&] { kernel(arguments...); });
}

}  // namespace dn::DN_TARGET
