// darknetpy._cuda: the CUDA kernels, and what they were compiled for.
#include "bindings/bind.h"

namespace dn::cuda {
extern const Kernels kernels;
bool has_mma(int device);
}  // namespace dn::cuda

PYBIND11_MODULE(_cuda, module) {
    dn::bindings::add_target(module, "cuda", dn::cuda::kernels);
    module.attr("cuda").cast<pybind11::module_>().def("has_mma", dn::cuda::has_mma);
    module.attr("architectures") = DN_CUDA_ARCHITECTURES;
    module.attr("toolkit") = DN_CUDA_TOOLKIT;
    module.attr("oldest_architecture") = DN_CUDA_OLDEST;
}
