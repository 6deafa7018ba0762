// Copying and adding layers' outputs.
#pragma once

#include "core/params.h"

namespace dn {

// out = a + b. `b` may be absent, or have fewer channels than `a`. `out` may be `a`.
DN_KERNEL(store, const Launch&, const Source& a, const Source& b, const View& out)

}  // namespace dn
