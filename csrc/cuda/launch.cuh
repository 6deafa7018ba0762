// The only file that launches kernels or names shared memory. The emulator in tests/ replaces it.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "core/kernels.h"

namespace dn::DN_TARGET {

struct NoSharedMemory {};

// The block's shared memory, as the struct that the kernel was launched with.
template <class Shared>
__device__ __forceinline__ Shared& shared() {
    extern __shared__ __align__(16) unsigned char shared_bytes[];
    return *reinterpret_cast<Shared*>(shared_bytes);
}

inline void require_success(cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

inline int multiprocessors(const Launch& launch) {
    int count;
    require_success(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, launch.device));
    return count;
}

// What the code that this card runs for a kernel was compiled for, such as 75. It may be older than the card.
template <class... Parameters>
int architecture_of(int device, void (*kernel)(Parameters...)) {
    cudaFuncAttributes attributes;
    require_success(cudaSetDevice(device));
    require_success(cudaFuncGetAttributes(&attributes, kernel));
    return attributes.ptxVersion;
}

template <class Shared = NoSharedMemory, class... Parameters, class... Arguments>
void run(const Launch& launch, void (*kernel)(Parameters...), dim3 blocks, int threads, Arguments... arguments) {
    static_assert(sizeof(Shared) <= 48 << 10, "every card gives a block this much without being asked");
    // Our static runtime keeps its own current device, apart from torch's.
    require_success(cudaSetDevice(launch.device));
    kernel<<<blocks, threads, sizeof(Shared), reinterpret_cast<cudaStream_t>(launch.stream)>>>(arguments...);
    require_success(cudaGetLastError());
}

}  // namespace dn::DN_TARGET
