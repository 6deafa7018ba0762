// One channel's column of a layer's table (see TableRow), by cuDNN's batch-norm formula.
#pragma once

#include <math.h>

#include "core/params.h"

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

// The batch is normalised with its biased variance, but the rolling variance is unbiased.
// A channel's groups must come in order, since each moves the rolling statistics.
DN_INLINE void batch_column(const Norm& norm, int c, int group, double sum, double squares, double count) {
    const double mean = sum / count, spread = squares / count - mean * mean;
    const double variance = spread < 0 ? 0 : spread;
    normalise_column(norm, c, group, mean, variance);
    const double unbiased = variance * count / most(count - 1, 1.);
    norm.rolling_mean[c] += float(norm.momentum[group] * (mean - norm.rolling_mean[c]));
    norm.rolling_variance[c] += float(norm.momentum[group] * (unbiased - norm.rolling_variance[c]));
}

// With g = dy * activate'(...): `sum` is the sum of g, and `moment` that of g * (z - mean).
// A channel's groups must come in order, since each after the first adds to the gradients.
DN_INLINE void backward_column(const Source& dz, int c, int group, double sum, double moment, bool batch_statistics,
                               const Span<float>& dscales, const Span<float>& dbiases) {
    const double inverse_std = entry(dz.table, INVERSE_STD, c, group), gain = entry(dz.table, GAIN, c, group);
    dbiases[c] = (group ? dbiases[c] : 0) + float(sum);
    if (dscales) dscales[c] = (group ? dscales[c] : 0) + float(moment * inverse_std);
    if (!batch_statistics) return;
    const double count = double(dz.values.pixels() / dz.table.n);
    const double slope = -gain * inverse_std * inverse_std * moment / count;
    entry(dz.table, SLOPE, c, group) = float(slope);
    entry(dz.table, OFFSET, c, group) = float(-gain * sum / count - slope * entry(dz.table, MEAN, c, group));
}

}  // namespace dn::DN_TARGET
