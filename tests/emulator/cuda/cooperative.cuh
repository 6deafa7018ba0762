// Stands in for csrc/cuda/cooperative.cuh.
#pragma once

#include "cuda/launch.cuh"

namespace dn::DN_TARGET {

inline void sync_grid() { emulator::sync_grid(); }

template <class Shared, class T>
T* shared_after() {
    return reinterpret_cast<T*>(&shared<Shared>() + 1);
}

inline int cooperative_bytes(const Launch&) { return emulator::card.block_bytes; }

template <class Shared, class... Parameters>
void run_cooperative(const Launch&, void (*kernel)(Parameters...), int blocks, int threads, size_t extra_bytes,
                     Parameters... arguments) {
    emulator::require_passable<Parameters...>();
    emulator::run_cooperative(blocks, threads, sizeof(Shared), extra_bytes, [&] { kernel(arguments...); });
}

}  // namespace dn::DN_TARGET
