// One channel's column of a layer's table (see TableRow), by cuDNN's batch-norm formula.
#pragma once

#include <math.h>

#include "ops/norm.h"

namespace dn::DN_TARGET {

DN_INLINE float& entry(const View& table, TableRow row, int c, int group = 0) { return table.at<float>(group * TABLE_ROWS + row)[c]; }

DN_INLINE void fill_column(const Norm& norm, int c, int group, double mean, double inverse_std, double scale) {
    entry(norm.table, MEAN, c, group) = float(mean);
    entry(norm.table, INVERSE_STD, c, group) = float(inverse_std);
    entry(norm.table, GAIN, c, group) = float(scale * inverse_std);
    entry(norm.table, SHIFT, c, group) = float(norm.biases[c] - mean * scale * inverse_std);
    entry(norm.table, SLOPE, c, group) = 0;
    entry(norm.table, OFFSET, c, group) = 0;
}

DN_INLINE void normalise_column(const Norm& norm, int c, int group, double mean, double variance) {
    fill_column(norm, c, group, mean, 1 / sqrt(variance + 1e-5), norm.scales[c]);
}

DN_INLINE void fixed_column(const Norm& norm, int c) {
    if (norm.scales)
        normalise_column(norm, c, 0, norm.rolling_mean[c], norm.rolling_variance[c]);
    else
        fill_column(norm, c, 0, 0, 1, 1);
}

struct Pair {
    double first, second;
};

// The batch is normalised with its biased variance. Returns its mean and its unbiased variance, for roll().
DN_INLINE Pair batch_column(const Norm& norm, int c, int group, double sum, double squares, double count) {
    const double mean = sum / count, spread = squares / count - mean * mean;
    const double variance = spread < 0 ? 0 : spread;
    normalise_column(norm, c, group, mean, variance);
    return {mean, variance * count / most(count - 1, 1.)};
}

DN_INLINE void roll(float& mean, float& variance, float momentum, Pair batch) {
    mean += float(momentum * (batch.first - mean));
    variance += float(momentum * (batch.second - variance));
}

// With g = dy * activate'(...): `sum` is the sum of g, and `moment` that of g * (z - mean).
// Returns the group's share of the gradients of the bias and the scale.
DN_INLINE Pair backward_column(const Source& dz, int c, int group, double sum, double moment, bool batch_statistics) {
    const double inverse_std = entry(dz.table, INVERSE_STD, c, group), gain = entry(dz.table, GAIN, c, group);
    if (batch_statistics) {
        const double count = double(dz.values.n / dz.table.n) * dz.values.h * dz.values.w;
        const double slope = -gain * inverse_std * inverse_std * moment / count;
        entry(dz.table, SLOPE, c, group) = float(slope);
        entry(dz.table, OFFSET, c, group) = float(-gain * sum / count - slope * entry(dz.table, MEAN, c, group));
    }
    return {sum, moment * inverse_std};
}

}  // namespace dn::DN_TARGET
