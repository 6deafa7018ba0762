// Which input a convolution's tap reads, and which output it carries a gradient back from.
#pragma once

#include "cuda/element.cuh"

namespace dn::DN_TARGET {

struct Tap {
    int down, across;  // in pixels, from the output's position times the stride
};

__device__ __forceinline__ Tap tap_at(int index, int size, const ConvShape& shape) {
    return {index / size * shape.dilation - shape.pad, index % size * shape.dilation - shape.pad};
}

__device__ __forceinline__ float read_input(const Source& x, const ConvShape& shape, Position out, Tap tap, int c) {
    const int row = out.y * shape.stride_y + tap.down, column = out.x * shape.stride_x + tap.across;
    return inside(x.values, row, column) ? read(x, x.values.pixel(out.image, row, column), c) : 0;
}

__device__ __forceinline__ float read_gradient(const Source& dz, const ConvShape& shape, Position in, Tap tap, int c) {
    const int down = in.y - tap.down, across = in.x - tap.across;
    const int row = down / shape.stride_y, column = across / shape.stride_x;
    const bool reached = row * shape.stride_y == down && column * shape.stride_x == across && inside(dz.values, row, column);
    return reached ? read(dz, dz.values.pixel(in.image, row, column), c) : 0;
}

void depthwise_forward(const Launch&, const Source& x, const View& weights, const ConvShape&, const View& z);
void depthwise_backward(const Launch&, const Source& x, const View& weights, const ConvShape&, const Source& dz, const View& dx,
                        const View& dweights);

}  // namespace dn::DN_TARGET
