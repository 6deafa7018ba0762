// The activations, in the order of darknetpy/ops/activation.py.
#pragma once

namespace dn {

enum class Activation { linear, leaky, relu, logistic, mish, swish, count };

// Those above are applied by whichever kernel reads a layer. The rest have kernels of their own, so
// that they cost every other kernel no code and no registers.
enum class Curve {
    revleaky = int(Activation::count), relie, ramp, relu6, hardtan, lhtan, plse, stair, loggy, tanh, elu, selu, gelu, hard_mish,
    normalize_channels, normalize_channels_softmax, normalize_channels_softmax_maxval, count
};

}  // namespace dn
