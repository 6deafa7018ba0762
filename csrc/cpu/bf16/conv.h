// What the `amx` and `avx512bf16` targets have in place of the AVX-512 target's convolution.
#pragma once

#include "ops/conv.h"

namespace dn::avx512::blocked {

struct Convolutions {
    conv_forward_t* forward;
    conv_backward_t* backward;
};

extern const Convolutions with_amx, with_dot_product;

}  // namespace dn::avx512::blocked
