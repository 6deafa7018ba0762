#pragma once

#include <pybind11/pybind11.h>

#include "core/kernels.h"
#include "engine/engine.h"

namespace dn::bindings {

// The classes that every target's engine shares. They precede add_engine.
void add_engine_classes(pybind11::module_& module);

// Puts pack_conv, new_program and suppress in a target's submodule.
void add_engine(pybind11::module_ target, const Kernels& kernels, const EngineKernels& engine);

}  // namespace dn::bindings
