// The activations, in the order of darknetpy/ops/activation.py.
#pragma once

namespace dn {

enum class Activation { linear, leaky, relu, logistic, mish, swish, count };

}  // namespace dn
