// Dense 3x3 convolution at stride 1 with a quarter of the multiplications.
#pragma once

#include "ops/conv.h"

namespace dn::DN_TARGET::winograd {

bool suits(const View& x, const View& weights, const ConvShape&);
conv_forward_t forward;
conv_backward_t backward;

}  // namespace dn::DN_TARGET::winograd
