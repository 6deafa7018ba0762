// A tensor's address, dtype and layout, read from Python. The extension does not link torch, so it asks a
// torch.Tensor through its Python attributes. A tuple of (address, dtype, shape, strides) serves too.
#pragma once

#include <pybind11/pybind11.h>

#include <stdexcept>
#include <string>

#include "core/view.h"

namespace dn::bindings {

namespace py = pybind11;

inline void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

inline int element_bytes(Dtype dtype) {
    constexpr int bytes[] = {4, 2, 1, 2, 4, 8, 2};
    return bytes[int(dtype)];
}

// Where the tensors of the call being converted must be: on this GPU, or on the CPU if it is negative.
inline thread_local int tensors_device = -1;

// Python objects that are looked up once, and kept for the life of the process.
struct TorchNames {
    static constexpr int DTYPES = int(Dtype::f16) + 1;
    PyObject *data_ptr = intern("data_ptr"), *dtype = intern("dtype"), *shape = intern("shape"), *stride = intern("stride");
    PyObject *is_cpu = intern("is_cpu"), *is_cuda = intern("is_cuda"), *get_device = intern("get_device");
    PyObject* dtypes[DTYPES];  // in the order of Dtype

    static const TorchNames& get() {
        // Not a guarded static: an import may release the GIL, and a second thread would then wait holding it.
        static const TorchNames* names = nullptr;
        if (!names) names = new TorchNames;
        return *names;
    }

  private:
    static PyObject* intern(const char* name) { return PyUnicode_InternFromString(name); }
    TorchNames() {
        const py::module_ torch = py::module_::import("torch");
        int next = 0;
        for (const char* name : {"float32", "bfloat16", "uint8", "int16", "int32", "int64", "float16"})
            dtypes[next++] = py::object(torch.attr(name)).release().ptr();
    }
};

class Tensor {
  public:
    static constexpr size_t MOST_AXES = 8;
    uintptr_t address;
    Dtype dtype;
    size_t axes;

    explicit Tensor(py::handle value) {
        if (PyTuple_Check(value.ptr()))
            read_description(value);
        else
            read_torch(value);
        require(address % element_bytes(dtype) == 0, "a tensor is not aligned to its element size");
    }

    int64_t size(size_t axis) const { return sizes[axis]; }
    // The stride of an axis of one element means nothing, and torch fills it in freely.
    int64_t stride(size_t axis, int64_t if_single) const { return sizes[axis] > 1 ? strides[axis] : if_single; }

    // The number of elements, which must lie side by side.
    int64_t contiguous_size() const {
        int64_t count = 1;
        bool contiguous = true;
        for (size_t axis = axes; axis-- > 0; count *= sizes[axis]) contiguous &= stride(axis, count) == count;
        require(contiguous || count == 0, "a tensor is not contiguous");  // an empty one has any strides
        return count;
    }

  private:
    int64_t sizes[MOST_AXES], strides[MOST_AXES];

    static py::object checked(PyObject* result) {
        if (!result) throw py::error_already_set();
        return py::reinterpret_steal<py::object>(result);
    }
    static py::object attribute(py::handle value, PyObject* name) { return checked(PyObject_GetAttr(value.ptr(), name)); }
    static py::object call(py::handle value, PyObject* name) { return checked(PyObject_CallMethodNoArgs(value.ptr(), name)); }

    static size_t read_numbers(py::handle tuple, int64_t* out) {
        require(PyTuple_Check(tuple.ptr()) && size_t(PyTuple_GET_SIZE(tuple.ptr())) <= MOST_AXES, "a tensor has too many axes");
        const size_t count = PyTuple_GET_SIZE(tuple.ptr());
        for (size_t axis = 0; axis < count; ++axis) out[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple.ptr(), axis));
        if (PyErr_Occurred()) throw py::error_already_set();
        return count;
    }

    void read_layout(py::handle shape, py::handle steps) {
        axes = read_numbers(shape, sizes);
        require(read_numbers(steps, strides) == axes, "a tensor needs a stride for each axis");
    }

    void read_description(py::handle value) {
        const auto parts = py::reinterpret_borrow<py::tuple>(value);
        address = parts[0].cast<uintptr_t>();
        const int code = parts[1].cast<int>();
        require(code >= 0 && code < TorchNames::DTYPES, "unknown dtype");
        dtype = Dtype(code);
        read_layout(py::object(parts[2]), py::object(parts[3]));
    }

    void read_torch(py::handle value) {
        const TorchNames& names = TorchNames::get();
        const bool on_cpu = tensors_device < 0;
        const py::object type = attribute(value, names.dtype);
        int code = 0;
        while (code < TorchNames::DTYPES && names.dtypes[code] != type.ptr()) ++code;
        const bool is_known = code < TorchNames::DTYPES && !(on_cpu && Dtype(code) == Dtype::f16);
        const bool is_here = attribute(value, on_cpu ? names.is_cpu : names.is_cuda).ptr() == Py_True &&
                             (on_cpu || call(value, names.get_device).cast<int>() == tensors_device);
        if (!is_known || !is_here)
            throw std::invalid_argument("the kernels on " + (on_cpu ? "the CPU" : "GPU " + std::to_string(tensors_device)) +
                                        " cannot take a " + std::string(py::str(type)) + " tensor on " +
                                        std::string(py::str(value.attr("device"))));
        dtype = Dtype(code);
        address = call(value, names.data_ptr).cast<uintptr_t>();
        read_layout(attribute(value, names.shape), call(value, names.stride));
    }
};

}  // namespace dn::bindings
