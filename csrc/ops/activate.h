// Activations that run as a pass of their own.
#pragma once

#include "core/params.h"

namespace dn {

// A Curve may also have the number of an Activation.
DN_KERNEL(activate_forward, const Launch&, const Source& x, Curve, const View& y)

DN_KERNEL(activate_backward, const Launch&, const Source& x, Curve, const View& dy, const View& dx)

}  // namespace dn
