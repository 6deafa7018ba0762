// A target's kernels, gathered for the bindings. Constant data: loading it runs none of its code.
#include "core/kernels.h"

namespace dn::DN_TARGET {

#define DN_ENTRY(name) name,
extern const Kernels kernels = {DN_KERNELS(DN_ENTRY)};

}  // namespace dn::DN_TARGET
