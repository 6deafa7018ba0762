// Persistent batch norm, which only CUDA has: the sums and what follows from them in one kernel, which
// holds its inputs in shared memory between the two, and so reads them once.
#pragma once

#include "ops/norm.h"

namespace dn {

// A pixel's channels are taken in strips of this many bytes, which is what DRAM sends at a time.
constexpr int STRIP_BYTES = 64;

// norm_statistics, and then the store of the activated y, if there is a y.
DN_KERNEL(persistent_forward, const Launch&, const View& z, const Norm& norm, Activation activation, const View& y)

// norm_backward with batch statistics, and then the store of dz.
DN_KERNEL(persistent_backward, const Launch&, const Source& dz, const Span<float>& dscales, const Span<float>& dbiases,
          const View& out)

}  // namespace dn
