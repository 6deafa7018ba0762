// What the CUDA target has beyond the kernels of every target. DN_TARGET names it.
#pragma once

#include "bindings/bind.h"
#include "ops/persistent.h"

namespace dn::DN_TARGET {

extern const Kernels kernels;
bool has_mma(int device);
int64_t persistent_strips(int device);

inline pybind11::module_ add_gpu_target(pybind11::module_& parent, const char* name) {
    bindings::add_target(parent, name, kernels);
    pybind11::module_ target = parent.attr(name);
    bindings::define(target, "persistent_forward", check::persistent_forward, persistent_forward);
    bindings::define(target, "persistent_backward", check::persistent_backward, persistent_backward);
    target.def("has_mma", has_mma);
    target.def("persistent_strips", persistent_strips);
    return target;
}

}  // namespace dn::DN_TARGET
