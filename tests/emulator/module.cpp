#define DN_TARGET emulated
#include "bindings/gpu.h"

namespace emulator {
extern bool reversed;
void set_card(int architecture, int multiprocessors, int block_bytes);
extern bool counting;
extern int64_t launches, bytes_read;
extern std::vector<std::pair<uintptr_t, size_t>> buffers;
}  // namespace emulator

namespace dn::emulated {
void rotate(const Launch&, int bug, const Span<const float>& in, const Span<float>& out);
}  // namespace dn::emulated

PYBIND11_MODULE(_emulated, module) {
    using namespace dn;
    pybind11::module_ target = emulated::add_gpu_target(module, "emulated");
    bindings::define(target, "rotate", +[](const Launch&, int, const Span<const float>&, const Span<float>&) {}, emulated::rotate);
    target.def("set_card", emulator::set_card);
    target.def("clear_buffers", [] { emulator::buffers.clear(); });
    target.def("add_buffer", [](uintptr_t start, size_t bytes) { emulator::buffers.emplace_back(start, bytes); });
    target.def("set_counting", [](bool counting) { emulator::counting = counting; });
    target.def("launches", [] { return emulator::launches; });
    target.def("bytes_read", [] { return emulator::bytes_read; });
    target.def("set_reversed", [](bool reversed) { emulator::reversed = reversed; });
}
