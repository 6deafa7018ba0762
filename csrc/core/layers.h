// The kernels of the layers that move values about, and their parameter structs.
#pragma once

#include "core/params.h"

namespace dn {

using upsample_forward_t = void(const Launch&, const Source& x, float scale, const View& y);
using upsample_backward_t = void(const Launch&, const View& dy, float scale, const View& dx);

using reorg_forward_t = void(const Launch&, const Source& x, const View& y);
using reorg_backward_t = void(const Launch&, const View& dy, const View& dx);

#define DN_LAYER_KERNELS(X) X(upsample_forward) X(upsample_backward) X(reorg_forward) X(reorg_backward)

}  // namespace dn
