// Layers that move pixels about: upsample, reorg and reorg3d.
#pragma once

#include "core/params.h"

namespace dn {

DN_KERNEL(upsample_forward, const Launch&, const Source& x, float scale, const View& y)

DN_KERNEL(upsample_backward, const Launch&, const View& dy, float scale, const View& dx)

DN_KERNEL(reorg_forward, const Launch&, const Source& x, const View& y)

DN_KERNEL(reorg_backward, const Launch&, const View& dy, const View& dx)

// Space to depth: a block's pixels, row by row, become one pixel's channels.
DN_KERNEL(reorg3d_forward, const Launch&, const Source& x, const View& y)

DN_KERNEL(reorg3d_backward, const Launch&, const View& dy, const View& dx)

}  // namespace dn
