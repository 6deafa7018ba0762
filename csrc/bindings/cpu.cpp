// darknetpy._cpu: a submodule for each instruction set that this processor runs, best first in `targets`.
#include <cstdlib>
#include <cstring>

#include "bindings/bind.h"
#include "bindings/lend.h"
#include "bindings/engine.h"

// clang-format off
namespace dn {
namespace baseline { extern const Kernels kernels; extern const EngineKernels engine_kernels; }
namespace avx2 { extern const Kernels kernels; extern const EngineKernels engine_kernels; }
namespace avx512 { extern const Kernels kernels; extern const EngineKernels engine_kernels; }
}
// clang-format on

PYBIND11_MODULE(_cpu, module) {
    dn::bindings::add_engine_classes(module);
    pybind11::list targets;
    const auto add = [&](const char* name, const dn::Kernels& kernels, const dn::EngineKernels& engine) {
        dn::bindings::add_target(module, name, kernels);
        dn::bindings::add_engine(module.attr(name), kernels, engine);
        targets.append(name);
    };
#if defined(__x86_64__)
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    // The setting that holds torch to AVX2 holds us too, so that the two can be compared there.
    const char* capability = std::getenv("ATEN_CPU_CAPABILITY");
    const bool held = capability && std::strcmp(capability, "avx2") == 0;
    const bool avx512 = avx2 && !held && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (avx512) add("avx512", dn::avx512::kernels, dn::avx512::engine_kernels);
    if (avx2) add("avx2", dn::avx2::kernels, dn::avx2::engine_kernels);
    add("sse2", dn::baseline::kernels, dn::baseline::engine_kernels);
    module.attr("has_bf16") = avx512 && __builtin_cpu_supports("avx512bf16");
#elif defined(__aarch64__)
    add("neon", dn::baseline::kernels, dn::baseline::engine_kernels);
    module.attr("has_bf16") = false;
#else
    add("generic", dn::baseline::kernels, dn::baseline::engine_kernels);
    module.attr("has_bf16") = false;
#endif
    module.attr("targets") = targets;
    module.def("lend", dn::bindings::lend);
    module.def("release_buffers", dn::buffers::release);
}
