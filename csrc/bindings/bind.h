// Puts a target's kernels in a submodule. Each call converts its arguments, checks them, and runs
// without the GIL.
#pragma once

#include "bindings/arguments.h"
#include "core/kernels.h"

namespace dn::bindings {

template <class... Parameters>
void define(py::module_& module, const char* name, void (*check)(Parameters...), void (*kernel)(Parameters...)) {
    module.def(name, [=](const py::args& values) {
        require(values.size() == sizeof...(Parameters), "wrong number of kernel arguments");
        std::tuple<std::decay_t<Parameters>...> arguments{};
        size_t next = 0;
        std::apply([&](auto&... argument) { (convert(values[next++], argument), ...); }, arguments);
        require(std::get<0>(arguments).threads > 0, "a kernel needs at least one thread");
        std::apply(check, arguments);
        const py::gil_scoped_release unlocked;
        std::apply(kernel, arguments);
    });
}

inline void add_target(py::module_& parent, const char* target, const Kernels& kernels) {
    py::module_ module = parent.def_submodule(target);
#define DN_DEFINE(name) define(module, #name, check::name, kernels.name);
    DN_KERNELS(DN_DEFINE)
#undef DN_DEFINE
}

}  // namespace dn::bindings
