// Batch norm's sums, NHWC. Forward: the mean and variance of z, reading z once.
// Backward: the sums of g and g (z - mean), reading z and dy once. See math/norm.h.
#include "cuda/reduce.cuh"

namespace dn::DN_TARGET {
namespace {

struct FixedColumn {
    Norm norm;
    __device__ void operator()(int64_t c) const { fixed_column(norm, int(c)); }
};

// Sums about a value of the channel's own do not cancel when the mean dwarfs the spread.
struct Moments {
    View z;
    Norm norm;
    __device__ float pivot(int c, int group) const { return read(z, z.pixel(z.n / norm.table.n * group, z.h / 2, z.w / 2), c); }
    __device__ void add(int64_t pixel, int c, int group, float& sum, float& squares) const {
        const float d = read(z, pixel, c) - pivot(c, group);
        sum += d;
        squares += d * d;
    }
    __device__ void finish(int c, int group, double sum, double squares) const {
        const double count = double(z.pixels() / norm.table.n), centre = pivot(c, group);
        batch_column(norm, c, group, sum + count * centre, squares + centre * (2 * sum + count * centre), count);
    }
};

struct Gradients {
    Source dz;
    bool batch_statistics;
    Span<float> dscales, dbiases;
    __device__ void add(int64_t pixel, int c, int group, float& sum, float& moment) const {
        const float z = read(dz.values, pixel, c), g = activation_gradient(dz, pixel, c, group, z);
        sum += g;
        moment += g * (z - entry(dz.table, MEAN, c, group));
    }
    __device__ void finish(int c, int group, double sum, double moment) const {
        backward_column(dz, c, group, sum, moment, batch_statistics, dscales, dbiases);
    }
};

}  // namespace

void norm_fixed(const Launch& launch, const Norm& norm) { each_index(launch, norm.table.c, FixedColumn{norm}); }

void norm_statistics(const Launch& launch, const View& z, const Norm& norm) { sum_columns(launch, norm.table.n, z.pixels() / norm.table.n, z.c, Moments{z, norm}); }

void norm_backward(const Launch& launch, const Source& dz, bool batch_statistics, const Span<float>& dscales,
                   const Span<float>& dbiases) {
    sum_columns(launch, dz.table.n, dz.values.pixels() / dz.table.n, dz.values.c, Gradients{dz, batch_statistics, dscales, dbiases});
}

}  // namespace dn::DN_TARGET
