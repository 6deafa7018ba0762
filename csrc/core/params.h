// What the ops' headers share. Each parameter struct, here and in ops/, mirrors the NamedTuple of the
// same name in darknetpy/ops.
#pragma once

#include "core/activations.h"
#include "core/view.h"

// A target's sources are compiled with DN_TARGET set to its name, which is also its namespace.
#ifdef DN_TARGET
#define DN_IN_TARGET(name) namespace DN_TARGET { name##_t name; }
#else
#define DN_IN_TARGET(name)
#endif

// Declares a kernel, given its name and parameters, and its check. The check throws
// std::invalid_argument unless the kernel can safely run on those arguments.
#define DN_KERNEL(name, ...)            \
    using name##_t = void(__VA_ARGS__); \
    namespace check { name##_t name; }  \
    DN_IN_TARGET(name)

namespace dn {

// Where a kernel runs. The CPU reads `threads`; CUDA reads the rest.
struct Launch {
    int threads;
    int device;
    uintptr_t stream;
    Span<float> workspace;
    DN_FIELDS(threads, device, stream, workspace)
};

// The rows of a layer's table, a G x 1 x 6 x C view that holds its batch norm or bias:
//   y  = activate(GAIN * z + SHIFT)
//   dz = GAIN * dy * activate'(GAIN * z + SHIFT) + SLOPE * z + OFFSET
// The images are cut into G equal groups, each with its own statistics and so its own rows.
enum TableRow { MEAN, INVERSE_STD, GAIN, SHIFT, SLOPE, OFFSET, TABLE_ROWS };

// A tensor that is computed as it is read, so that it never has to be stored. It reads as
// `values` alone, as y with a table, and as dz with a table and a gradient (dy).
struct Source {
    View values;
    View table;
    Activation activation;
    View gradient;
    DN_FIELDS(values, table, activation, gradient)
};

// The entries of a clock: the run's seed, and how many images came before this mini-batch.
enum ClockEntry { SEED, IMAGES_BEFORE, CLOCK_ENTRIES };
using Clock = Span<const int64_t>;

}  // namespace dn
