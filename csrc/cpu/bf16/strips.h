// Dense convolution as products of blocks, a strip of places at a time.
#pragma once

#include "cpu/bf16/pack.h"
#include "cpu/norm.h"

namespace dn::DN_TARGET::blocked {

struct Convolution {
    const Launch& launch;
    const Multiplier& multiplier;
    const Grid& grid;
    const Packer& x;
    const View& weights;
};

// `unfolded` is z in the layer's own shape, for its statistics.
void forward(const Convolution&, const View& z, const View& unfolded, const Norm&);
void backward(const Convolution&, const Packer& dz, const View& dx, const View& dweights);

}  // namespace dn::DN_TARGET::blocked
