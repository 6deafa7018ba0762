// Python values to kernel arguments. An absent one is None, and a parameter struct is a tuple of its fields.
#pragma once

#include <type_traits>

#include "bindings/tensor.h"
#include "ops/norm.h"
#include "ops/update.h"

namespace dn::bindings {

template <class T>
void convert(py::handle value, T& out);

inline void convert(py::handle value, View& view) {
    if (value.is_none()) return;
    const Tensor tensor(value);
    require(tensor.axes == 4, "expected an NHWC tensor");
    int64_t sizes[4];
    for (int axis = 0; axis < 4; ++axis) {
        sizes[axis] = tensor.size(axis);
        require(sizes[axis] > 0 && sizes[axis] <= INT32_MAX, "a tensor is empty or has too long an axis");
    }
    const int64_t stride = tensor.stride(2, tensor.stride(1, tensor.stride(0, sizes[3])));
    const int64_t row = stride * sizes[2], image = row * sizes[1];
    require(tensor.stride(3, 1) == 1 && stride >= sizes[3] && tensor.stride(1, row) == row && tensor.stride(0, image) == image,
            "a tensor's pixels are not evenly spaced NHWC");
    view = {reinterpret_cast<void*>(tensor.address), tensor.dtype, int(sizes[0]), int(sizes[1]), int(sizes[2]), int(sizes[3]), stride};
}

template <class T>
void convert(py::handle value, Span<T>& span) {
    if (value.is_none()) return;
    using Element = std::remove_const_t<T>;
    constexpr Dtype expected = std::is_same_v<Element, float>     ? Dtype::f32
                               : std::is_same_v<Element, uint8_t> ? Dtype::u8
                               : std::is_same_v<Element, int32_t> ? Dtype::i32
                                                                  : Dtype::i64;
    const Tensor tensor(value);
    require(tensor.dtype == expected, "a tensor has the wrong dtype");
    span = {reinterpret_cast<T*>(tensor.address), tensor.contiguous_size()};
}

inline void convert(py::handle value, Flat& flat) {
    if (value.is_none()) return;
    const Tensor tensor(value);
    flat = {reinterpret_cast<void*>(tensor.address), tensor.dtype, tensor.contiguous_size()};
}

inline void convert(py::handle value, Momentum& momentum) {
    if (PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()))
        momentum.single = value.cast<float>();
    else
        convert(value, momentum.of_group);
}

// It comes first in a call, and says where the call's tensors must be.
inline void convert(py::handle value, Launch& launch) {
    tensors_device = value.cast<py::tuple>()[1].cast<int>();
    convert<Launch>(value, launch);
}

template <class T, int MOST>
void convert(py::handle value, List<T, MOST>& list) {
    const auto items = value.cast<py::tuple>();
    require(items.size() <= MOST, "a list is too long for one call");
    for (const py::handle item : items) convert(item, list.items[list.size++]);
}

template <class T>
void convert(py::handle value, T& out) {
    if constexpr (std::is_enum_v<T>) {
        out = T(value.cast<int>());
    } else if constexpr (std::is_arithmetic_v<T>) {
        out = value.cast<T>();
    } else if (!value.is_none()) {
        const auto parts = value.cast<py::tuple>();
        size_t next = 0;
        std::apply(
            [&](auto&... field) {
                require(parts.size() == sizeof...(field), "a parameter struct has the wrong number of fields");
                (convert(py::handle(PyTuple_GET_ITEM(parts.ptr(), next++)), field), ...);
            },
            out.fields());
    }
}

}  // namespace dn::bindings
