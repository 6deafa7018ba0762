#include "bindings/bind.h"

namespace emulator {
extern bool reversed;
extern int architecture;
extern bool counting;
extern int64_t launches;
extern std::vector<std::pair<uintptr_t, size_t>> buffers;
}  // namespace emulator

namespace dn::emulated {
extern const Kernels kernels;
bool has_mma(int device);
void rotate(const Launch&, int bug, const Span<const float>& in, const Span<float>& out);
}  // namespace dn::emulated

PYBIND11_MODULE(_emulated, module) {
    using namespace dn;
    bindings::add_target(module, "emulated", emulated::kernels);
    pybind11::module_ target = module.attr("emulated");
    bindings::define(target, "rotate", +[](const Launch&, int, const Span<const float>&, const Span<float>&) {}, emulated::rotate);
    target.def("has_mma", emulated::has_mma);
    target.def("set_architecture", [](int architecture) { emulator::architecture = architecture; });
    target.def("clear_buffers", [] { emulator::buffers.clear(); });
    target.def("add_buffer", [](uintptr_t start, size_t bytes) { emulator::buffers.emplace_back(start, bytes); });
    target.def("set_counting", [](bool counting) { emulator::counting = counting; });
    target.def("launches", [] { return emulator::launches; });
    target.def("set_reversed", [](bool reversed) { emulator::reversed = reversed; });
}
