// Average pooling along one axis. Forward, an output gathers from its window; backward, an input
// gathers from the windows that it lies in. Either way a window weighs 1 / its pixels inside the image.
#pragma once

#include "ops/pool.h"

namespace dn::DN_TARGET {

struct Range {
    int begin, end;
};

struct PoolAxis {
    int size, stride, before, inputs, outputs;
    bool backward;

    DN_INLINE Range window(int output) const { return {most(output * stride - before, 0), least(output * stride - before + size, inputs)}; }
    DN_INLINE Range gathered(int at) const {
        if (!backward) return window(at);
        return {most(floor_div(at + before - size, stride) + 1, 0), least((at + before) / stride + 1, outputs)};
    }
    DN_INLINE float weight(int at, int from) const {
        const Range range = window(backward ? from : at);
        return 1.f / (range.end - range.begin);
    }
};

struct PoolAxes {
    PoolAxis down, across;

    PoolAxes(const MeanWindow& window, const View& x, const View& y, bool backward)
        : down{window.size_y, window.stride_y, window.pad / 2, x.h, y.h, backward},
          across{window.size_x, window.stride_x, window.pad / 2, x.w, y.w, backward} {}
};

}  // namespace dn::DN_TARGET
