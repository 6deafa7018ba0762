// What the kernels' argument checks share.
#pragma once

#include <stdexcept>

#include "core/params.h"

namespace dn::check {

#define REQUIRE(condition) \
    if (!(condition)) throw std::invalid_argument("kernel argument check failed: " #condition)

inline bool same_grid(const View& a, const View& b) { return a.n == b.n && a.h == b.h && a.w == b.w; }
inline bool same_shape(const View& a, const View& b) { return same_grid(a, b) && a.c == b.c; }
inline bool is_real(const View& v) { return v && (v.dtype == Dtype::f32 || v.dtype == Dtype::bf16 || v.dtype == Dtype::f16); }
inline bool is_dense_f32(const View& v) { return v && v.dtype == Dtype::f32 && v.stride == v.c; }

// Only a launch on a GPU has a workspace.
inline bool on_gpu(const Launch& launch) { return bool(launch.workspace); }

inline void table(const View& table, int channels) {
    REQUIRE(table && table.dtype == Dtype::f32 && table.h == 1 && table.w == TABLE_ROWS && table.c == channels);
}

inline void source(const Source& s) {
    REQUIRE(is_real(s.values) || (s.values && s.values.dtype == Dtype::u8 && !s.table));
    REQUIRE(s.activation >= Activation::linear && s.activation < Activation::count);
    if (s.table) table(s.table, s.values.c);
    if (s.table) REQUIRE(s.values.n % s.table.n == 0);
    if (s.gradient) REQUIRE(s.table && same_shape(s.gradient, s.values) && s.gradient.dtype == s.values.dtype);
}

}  // namespace dn::check
