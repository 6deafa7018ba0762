// The four families of convolution kernels. conv.cu chooses among them.
#pragma once

#include "cuda/sums.cuh"

namespace dn::DN_TARGET {

// What forward and both gradients share. The weight gradient has only the shape of `weights`.
struct Convolution {
    View x, weights;
    ConvShape shape;
};

struct Tap {
    int down, across;  // in pixels, from the output's position times the stride
};

DN_INLINE Tap tap_at(int index, int size, const ConvShape& shape) {
    return {index / size * shape.dilation - shape.pad, index % size * shape.dilation - shape.pad};
}

// With `groups` above 0, a forward kernel may also sum z and z² for that many batch-norm groups as it
// writes z. It returns those sums, or none.
Partials first_forward(const Launch&, const Convolution&, const View& z, int groups);
void first_weight_gradient(const Launch&, const Convolution&, const Source& dz, const View& dweights);

Partials depthwise_forward(const Launch&, const Convolution&, const View& z, int groups);
void depthwise_input_gradient(const Launch&, const Convolution&, const View& dz, const View& dx);
void depthwise_weight_gradient(const Launch&, const Convolution&, const View& dz, const View& dweights);

// Whether this card runs code that has the tensor-core kernels in it.
bool has_mma(int device);
Partials mma_forward(const Launch&, const Convolution&, const View& z, int groups);
void mma_input_gradient(const Launch&, const Convolution&, const View& dz, const View& dx);
void mma_weight_gradient(const Launch&, const Convolution&, const View& dz, const View& dweights);

void plain_forward(const Launch&, const Convolution&, const View& z);
void plain_input_gradient(const Launch&, const Convolution&, const View& dz, const View& dx);
void plain_weight_gradient(const Launch&, const Convolution&, const View& dz, const View& dweights);

}  // namespace dn::DN_TARGET
