// Dropout.
#pragma once

#include "core/params.h"

namespace dn {

// Its own backward pass: the mask depends only on the clock, the layer and the position.
DN_KERNEL(dropout, const Launch&, const Source& x, float probability, int layer, const Clock&, const View& y)

}  // namespace dn
