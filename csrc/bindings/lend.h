// Lends a block of core/buffers.h to torch as a tensor, through DLPack. torch gives it back when the
// tensor's last view has gone.
#pragma once

#include "bindings/tensor.h"
#include "core/buffers.h"

namespace dn::bindings {

// It starts with DLPack's DLManagedTensor, field for field.
struct Loan {
    void* data;
    int32_t device_type = 1, device_id = 0;  // the CPU
    int32_t axes;
    uint8_t code, bits;
    uint16_t lanes = 1;
    int64_t *shape = sizes, *strides = steps;
    uint64_t byte_offset = 0;
    void* context = nullptr;
    void (*deleter)(Loan*) = [](Loan* loan) {
        buffers::give_back(loan->data, loan->bytes);
        delete loan;
    };

    int64_t sizes[Tensor::MOST_AXES], steps[Tensor::MOST_AXES];
    size_t bytes;
};

// A capsule for torch.from_dlpack, of a contiguous tensor whose values are unset.
inline py::capsule lend(const py::tuple& shape, int dtype) {
    constexpr uint8_t INT = 0, UNSIGNED = 1, FLOAT = 2, BFLOAT = 4;
    constexpr uint8_t codes[] = {FLOAT, BFLOAT, UNSIGNED, INT, INT, INT, FLOAT};
    require(dtype >= 0 && dtype < TorchNames::DTYPES, "unknown dtype");
    require(shape.size() <= Tensor::MOST_AXES, "a tensor has too many axes");
    auto loan = std::make_unique<Loan>();
    int64_t count = 1;
    for (size_t axis = shape.size(); axis-- > 0;) {
        loan->sizes[axis] = shape[axis].cast<int64_t>();
        loan->steps[axis] = count;
        require(loan->sizes[axis] >= 0, "a tensor has a negative size");
        if (__builtin_mul_overflow(count, loan->sizes[axis], &count) || count > INT64_MAX / 16) throw std::bad_alloc();
    }
    loan->axes = int32_t(shape.size());
    loan->code = codes[dtype];
    loan->bits = uint8_t(8 * element_bytes(Dtype(dtype)));
    loan->bytes = count * element_bytes(Dtype(dtype));
    loan->data = buffers::take(loan->bytes);
    // torch renames the capsule when it takes the loan over.
    return py::capsule(loan.release(), "dltensor", [](PyObject* capsule) {
        if (!PyCapsule_IsValid(capsule, "dltensor")) return;
        auto* untaken = static_cast<Loan*>(PyCapsule_GetPointer(capsule, "dltensor"));
        untaken->deleter(untaken);
    });
}

}  // namespace dn::bindings
