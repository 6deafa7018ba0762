// darknetpy._cuda: the CUDA kernels, and what they were compiled for.
#include "bindings/bind.h"

namespace dn::cuda {
extern const Kernels kernels;
}

PYBIND11_MODULE(_cuda, module) {
    dn::bindings::add_target(module, "cuda", dn::cuda::kernels);
    module.attr("toolkit") = DN_CUDA_TOOLKIT;
    module.attr("oldest_architecture") = DN_CUDA_OLDEST;
}
