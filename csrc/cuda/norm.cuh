// From batch norm's sums to its table, for the kernels in norm.cu and persistent.cu.
#pragma once

#include "cuda/reader.cuh"
#include "cuda/sums.cuh"

namespace dn::DN_TARGET {

// Sums about a value of the channel's own do not cancel when the mean dwarfs the spread.
__device__ __forceinline__ int pivot_pixel(const View& z, int groups, int group) {
    return pixel_at(z, z.n / groups * group, z.h / 2, z.w / 2);
}

// A Finish fills a group's column of the table from its sums, and then folds the groups' results, in
// order, into two floats that it starts and ends.
struct FinishMoments {
    View z;
    Norm norm;
    bool about_pivot;

    __device__ Pair column(int c, int group, Pair sums) const {
        const double count = double(pixel_at(z, z.n / norm.table.n, 0, 0));
        const double centre = about_pivot ? read(z, pivot_pixel(z, norm.table.n, group), c) : 0;
        return batch_column(norm, c, group, sums.first + count * centre, sums.second + centre * (2 * sums.first + count * centre), count);
    }
    __device__ Floats<2> start(int c) const { return {{norm.rolling_mean[c], norm.rolling_variance[c]}}; }
    __device__ void fold(Floats<2>& rolling, int group, Pair batch) const { roll(rolling[0], rolling[1], norm.momentum[group], batch); }
    __device__ void end(int c, Floats<2> rolling) const { norm.rolling_mean[c] = rolling[0], norm.rolling_variance[c] = rolling[1]; }
};

struct FinishGradients {
    Source dz;
    bool batch_statistics;
    Span<float> dscales, dbiases;

    __device__ Pair column(int c, int group, Pair sums) const {
        return backward_column(dz, c, group, sums.first, sums.second, batch_statistics);
    }
    __device__ Floats<2> start(int) const { return {}; }
    __device__ void fold(Floats<2>& totals, int, Pair part) const { totals[0] += float(part.first), totals[1] += float(part.second); }
    __device__ void end(int c, Floats<2> totals) const {
        dbiases[c] = totals[0];
        if (dscales) dscales[c] = totals[1];
    }
};

}  // namespace dn::DN_TARGET
