// Python values to kernel arguments. darknetpy/native.py sends a tensor as (address, dtype, shape,
// strides), an absent one as None, and a parameter struct as a tuple of its fields.
#pragma once

#include <pybind11/pybind11.h>

#include <stdexcept>
#include <type_traits>

#include "ops/norm.h"

namespace dn::bindings {

namespace py = pybind11;

inline void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

struct Tensor {
    uintptr_t address;
    Dtype dtype;
    py::tuple shape, strides;

    explicit Tensor(py::handle value) {
        const auto parts = value.cast<py::tuple>();
        address = parts[0].cast<uintptr_t>();
        const int code = parts[1].cast<int>();
        constexpr uintptr_t bytes[] = {4, 2, 1, 2, 4, 8, 2};
        require(code >= 0 && code <= int(Dtype::f16), "unknown dtype");
        require(address % bytes[code] == 0, "a tensor is not aligned to its element size");
        dtype = Dtype(code);
        shape = parts[2].cast<py::tuple>();
        strides = parts[3].cast<py::tuple>();
    }
    int64_t size(size_t axis) const { return shape[axis].cast<int64_t>(); }
    // The stride of an axis of one element means nothing, and torch fills it in freely.
    int64_t stride(size_t axis, int64_t if_single) const { return size(axis) > 1 ? strides[axis].cast<int64_t>() : if_single; }
};

inline void convert(py::handle value, View& view) {
    if (value.is_none()) return;
    const Tensor tensor(value);
    require(tensor.shape.size() == 4, "expected an NHWC tensor");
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
    int64_t size = 1;
    bool contiguous = true;
    for (size_t axis = tensor.shape.size(); axis-- > 0; size *= tensor.size(axis))
        contiguous &= tensor.stride(axis, size) == size;
    require(contiguous || size == 0, "a tensor is not contiguous");  // an empty one has any strides
    span = {reinterpret_cast<T*>(tensor.address), size};
}

inline void convert(py::handle value, Momentum& momentum) {
    if (py::isinstance<py::tuple>(value))
        convert(value, momentum.of_group);
    else
        momentum.single = value.cast<float>();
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
                (convert(parts[next++], field), ...);
            },
            out.fields());
    }
}

}  // namespace dn::bindings
