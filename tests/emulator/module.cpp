#include "bindings/bind.h"

namespace emulator {
extern bool reversed;
}

namespace dn::emulated {
extern const Kernels kernels;
void rotate(const Launch&, int bug, const Span<const float>& in, const Span<float>& out);
}  // namespace dn::emulated

PYBIND11_MODULE(_emulated, module) {
    using namespace dn;
    bindings::add_target(module, "emulated", emulated::kernels);
    pybind11::module_ target = module.attr("emulated");
    bindings::define(target, "rotate", +[](const Launch&, int, const Span<const float>&, const Span<float>&) {}, emulated::rotate);
    target.def("set_reversed", [](bool reversed) { emulator::reversed = reversed; });
}
