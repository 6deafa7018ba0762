// Training's augmentation: rectangles of the output, each resampled and recoloured from an image.
#pragma once

#include "core/params.h"

namespace dn {

// Positions in an image have this many bits below the point. 0 is the middle of its first pixel.
constexpr int POSITION_BITS = 24;

// One rectangle of an output image. Pairs are x, then y. It mirrors PATCH in darknetpy/ops/patches.py.
struct Patch {
    int64_t origin[2], step[2];  // along the image's axes: the first pixel's position, and the way to the next
    int64_t offset;              // of the image in its pool, in bytes
    int32_t pool;
    int32_t size[2];            // of the image
    int32_t low[2], high[2];    // the crop's first and last pixels, which may lie outside the image
    int32_t start[2], stop[2];  // in the output
    int32_t transpose;          // the output's x runs along the image's y
    int32_t blend;              // average with what the output holds, for mixup
    int32_t fill[3];            // the colour outside the image
    float hue;                  // added, in turns
    float saturation, exposure;  // factors
    int32_t unused;
};
constexpr int PATCH_WORDS = sizeof(Patch) / sizeof(int64_t);

// Blocks of bytes that hold images, each height x width x channels. Any may be absent.
struct Pools {
    static constexpr int COUNT = 4;
    Span<const uint8_t> of[COUNT];
    DN_FIELDS(of[0], of[1], of[2], of[3])
};

// Draws patches starts[i] up to starts[i + 1] into image i, in order. Other pixels stay as they are.
// A patch that leaves its pool or the output is an error on a CPU. A GPU cannot throw, and skips it.
DN_KERNEL(augment, const Launch&, const Pools&, const Span<const int64_t>& patches, const Span<const int32_t>& starts,
          const View& out)

}  // namespace dn
