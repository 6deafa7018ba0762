// A layer's output times a gate.
#pragma once

#include "core/params.h"

namespace dn {

// y = x * gate. The gate has x's shape, or one channel, or one pixel for each image or for all of them.
DN_KERNEL(multiply, const Launch&, const Source& x, const Source& gate, const View& y)

// x * dy, summed over what a gate of this shape is repeated along.
DN_KERNEL(gate_gradient, const Launch&, const Source& x, const View& dy, const View& dgate)

}  // namespace dn
