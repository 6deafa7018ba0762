// Wide 3x3 layers in bf16, by Winograd's F(2x2, 3x3).
#pragma once

#include "cpu/bf16/pack.h"

namespace dn::DN_TARGET::blocked::winograd {

bool suits(const View& weights, const ConvShape&);
void forward(const Launch&, const Multiplier&, const Source& x, const View& weights, const View& z, const Norm&);
void backward(const Launch&, const Multiplier&, const Source& x, const View& weights, const Source& dz, const View& dx, const View& dweights);

}  // namespace dn::DN_TARGET::blocked::winograd
