// darknetpy._cpu: a submodule for each instruction set that this processor runs, best first in `targets`.
// `has_bf16` says whether it multiplies faster in bf16 than in fp32.
#include "bindings/bind.h"
#include "bindings/lend.h"
#include "bindings/engine.h"
#include "core/threads.h"

#if defined(__x86_64__)
#include "bindings/x86.h"
#include "cpu/bf16/conv.h"
#endif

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
    const dn::bindings::Processor processor;
#ifdef DN_BF16
    const auto add_bf16 = [&](const char* name, const dn::avx512::blocked::Convolutions& convolutions) {
        dn::Kernels kernels = dn::avx512::kernels;
        kernels.conv_forward = convolutions.forward;
        kernels.conv_backward = convolutions.backward;
        add(name, kernels, dn::avx512::engine_kernels);
    };
    if (processor.amx) add_bf16("amx", dn::avx512::blocked::with_amx);
    if (processor.fast_dot_product) add_bf16("avx512bf16", dn::avx512::blocked::with_dot_product);
#endif
    if (processor.avx512) add("avx512", dn::avx512::kernels, dn::avx512::engine_kernels);
#ifdef DN_BF16
    if (processor.dot_product && !processor.fast_dot_product) add_bf16("avx512bf16", dn::avx512::blocked::with_dot_product);
#endif
    if (processor.avx2) add("avx2", dn::avx2::kernels, dn::avx2::engine_kernels);
    add("sse2", dn::baseline::kernels, dn::baseline::engine_kernels);
    module.attr("has_bf16") = processor.amx || processor.fast_dot_product;
#elif defined(__aarch64__)
    add("neon", dn::baseline::kernels, dn::baseline::engine_kernels);
    module.attr("has_bf16") = false;
#else
    add("generic", dn::baseline::kernels, dn::baseline::engine_kernels);
    module.attr("has_bf16") = false;
#endif
    module.attr("targets") = targets;
    module.def("use_openmp", [](const pybind11::function& find) {
        dn::threads::use_runtime([&](const char* name) { return find(name).cast<uintptr_t>(); });
    });
    module.def("lend", dn::bindings::lend);
    module.def("release_buffers", dn::buffers::release);
}
