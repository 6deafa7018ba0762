// darknetpy._cuda: the CUDA kernels, and what they were compiled for.
#define DN_TARGET cuda
#include "bindings/gpu.h"

PYBIND11_MODULE(_cuda, module) {
    dn::cuda::add_gpu_target(module, "cuda");
    module.attr("architectures") = DN_CUDA_ARCHITECTURES;
    module.attr("toolkit") = DN_CUDA_TOOLKIT;
    module.attr("oldest_architecture") = DN_CUDA_OLDEST;
}
