// Batch norm and bias, which fill a layer's table.
#pragma once

#include "core/params.h"

namespace dn {

// How far the rolling statistics move towards a group's: Python gives a number, or a tensor of G.
struct Momentum {
    float single;
    Span<const float> of_group;
    DN_INLINE float operator[](int group) const { return of_group ? of_group[group] : single; }
};

// What a table is made from. Without `scales` the layer has only a bias.
struct Norm {
    View table;
    Span<const float> biases, scales;
    Span<float> rolling_mean, rolling_variance;
    Momentum momentum;
    DN_FIELDS(table, biases, scales, rolling_mean, rolling_variance, momentum)
};

// Fills the table from the rolling statistics, or from the bias alone.
DN_KERNEL(norm_fixed, const Launch&, const Norm& norm)

// Fills the table from z's own statistics, and moves the rolling ones towards them.
DN_KERNEL(norm_statistics, const Launch&, const View& z, const Norm& norm)

// Sums the gradients of the scales and biases. With `batch_statistics`, also fills SLOPE and OFFSET.
DN_KERNEL(norm_backward, const Launch&, const Source& dz, bool batch_statistics, const Span<float>& dscales,
          const Span<float>& dbiases)

}  // namespace dn
