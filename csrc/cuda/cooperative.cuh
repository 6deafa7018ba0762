// Launches whose blocks all run at once, one to a multiprocessor, and so can wait for each other.
// The emulator in tests/ replaces this file.
#pragma once

#include <cooperative_groups.h>

#include "cuda/launch.cuh"

namespace dn::DN_TARGET {

// Every thread of the grid must come here. Each then sees what the others wrote.
__device__ __forceinline__ void sync_grid() { cooperative_groups::this_grid().sync(); }

// The shared memory after the struct, which run_cooperative's `extra_bytes` asked for.
template <class Shared, class T>
__device__ __forceinline__ T* shared_after() {
    return reinterpret_cast<T*>(&shared<Shared>() + 1);
}

// The most shared memory that a block can have, or 0 on a card without such launches.
inline int cooperative_bytes(const Launch& launch) {
    int is_possible, bytes;
    require_success(cudaDeviceGetAttribute(&is_possible, cudaDevAttrCooperativeLaunch, launch.device));
    require_success(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, launch.device));
    return is_possible ? bytes : 0;
}

template <class Shared, class... Parameters>
void run_cooperative(const Launch& launch, void (*kernel)(Parameters...), int blocks, int threads, size_t extra_bytes,
                     Parameters... arguments) {
    void* addresses[] = {&arguments...};
    require_success(cudaSetDevice(launch.device));
    // Always the most, so that a later launch cannot lower it under one that a CUDA graph has recorded.
    require_success(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, cooperative_bytes(launch)));
    require_success(cudaLaunchCooperativeKernel(kernel, dim3(blocks), dim3(threads), addresses, sizeof(Shared) + extra_bytes,
                                                reinterpret_cast<cudaStream_t>(launch.stream)));
}

}  // namespace dn::DN_TARGET
