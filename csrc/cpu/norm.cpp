// Batch norm's sums, NHWC. Forward: the mean and variance of z, reading z once.
// Backward: the sums of g and g (z - mean), reading z and dy once. See math/norm.h.
#include "cpu/norm.h"

#include "math/norm.h"

namespace dn::DN_TARGET {
namespace {

constexpr int64_t BLOCK_RUNS = 64;  // fp32 adds this many terms before fp64 takes over

// Calls body(pixel, runs, floats): `runs` runs of `floats`, each `fold` pixels on from the last.
template <class Body>
DN_INLINE void each_block(int64_t count, int fold, int channels, Body body) {
    const int64_t runs = count / fold;
    for (int64_t run = 0; run < runs; run += BLOCK_RUNS) body(run * fold, least(BLOCK_RUNS, runs - run), fold * channels);
    if (count % fold) body(runs * fold, 1, int(count % fold) * channels);
}

// Adds lanes of folded runs to the totals of their channels.
DN_INLINE void add_folded(const float* lanes, int floats, int channels, double* totals) {
    for (int start = 0; start < floats; start += channels)
        for (int c = 0; c < channels; ++c) totals[c] += lanes[start + c];
}

template <class T>
void moments(const View z, int64_t first, int64_t count, double* totals) {
    const FoldedTable layout({}, z.c);
    const int fold = z.stride == z.c ? layout.fold : 1, channels = z.c;
    const Floats scratch = Floats::unset(3 * layout.length);
    float *pivots = scratch.data(), *sums = pivots + layout.length, *squares = sums + layout.length;
    each_block(count, fold, channels, [&](int64_t pixel, int64_t runs, int floats) {
        std::memset(sums, 0, 2 * layout.length * sizeof(float));
        // Sums about the block's first values do not cancel when the mean dwarfs the spread.
        const T* row = z.at<T>(first + pixel);
        each_vector(floats, [=](int64_t i, int n) DN_LAMBDA { put(pivots + i, load(row + i, n), n); });
        for (int64_t run = 1; run < runs; ++run) {
            row += fold * z.stride;
            each_vector(floats, [=](int64_t i, int n) DN_LAMBDA {
                const Vec d = load(row + i, n) - load(pivots + i, n);
                put(sums + i, load(sums + i, n) + d, n);
                put(squares + i, load(squares + i, n) + d * d, n);
            });
        }
        for (int start = 0; start < floats; start += channels)
            for (int c = 0; c < channels; ++c) {
                const double pivot = pivots[start + c], sum = sums[start + c];
                totals[c] += sum + runs * pivot;
                totals[channels + c] += squares[start + c] + pivot * (2 * sum + runs * pivot);
            }
    });
}

template <class T, class Act>
void gradients(const View values, const View gradient, const FoldedTable& table, Act act, int64_t first, int64_t count,
               double* totals) {
    const int channels = values.c, fold = values.stride == channels && gradient.stride == channels ? table.fold : 1;
    const float *gain = table.row(GAIN), *shift = table.row(SHIFT), *mean = table.row(MEAN);
    const Floats scratch = Floats::unset(2 * table.length);
    float *sums = scratch.data(), *moments = sums + table.length;
    each_block(count, fold, channels, [&](int64_t pixel, int64_t runs, int floats) {
        std::memset(sums, 0, 2 * table.length * sizeof(float));
        for (int64_t run = 0; run < runs; ++run) {
            const T *zs = values.at<T>(first + pixel + run * fold), *dy = gradient.at<T>(first + pixel + run * fold);
            each_vector(floats, [=](int64_t i, int n) DN_LAMBDA {
                const Vec z = load(zs + i, n), g = act.backward(z * load(gain + i) + load(shift + i), load(dy + i, n));
                put(sums + i, load(sums + i, n) + g, n);
                put(moments + i, load(moments + i, n) + g * (z - load(mean + i)), n);
            });
        }
        add_folded(sums, floats, channels, totals);
        add_folded(moments, floats, channels, totals + channels);
    });
}

// Calls add(worker, first, count) on even shares of the pixels.
template <class Add>
void over_pixels(const Launch& launch, const View& z, Add add) {
    const int64_t chunk = chunk_pixels(z.c);
    parallel(launch, ceil_div(z.pixels(), chunk), [&](int worker, int64_t begin, int64_t end) {
        add(worker, begin * chunk, least(end * chunk, z.pixels()) - begin * chunk);
    });
}

}  // namespace

void ChannelSums::add_moments(int worker, const View& z, int64_t first, int64_t count) {
    with_real(z, [&](auto type) { moments<decltype(type)>(z, first, count, totals[worker].data()); });
}

void ChannelSums::add_gradients(int worker, const Source& dz, const FoldedTable& table, int64_t first, int64_t count) {
    with_real(dz.values, [&](auto type) {
        with_activation(dz.activation, [&](auto act) {
            gradients<decltype(type)>(dz.values, dz.gradient, table, act, first, count, totals[worker].data());
        });
    });
}

double ChannelSums::total(int which, int channel) const {
    double sum = 0;
    for (const auto& part : totals) sum += part[which * channels + channel];
    return sum;
}

void ChannelSums::finish_moments(const View& z, const Norm& norm) const {
    for (int c = 0; c < channels; ++c) {
        const Pair batch = batch_column(norm, c, 0, total(0, c), total(1, c), double(z.pixels()));
        roll(norm.rolling_mean[c], norm.rolling_variance[c], norm.momentum[0], batch);
    }
}

void norm_fixed(const Launch&, const Norm& norm) {
    for (int c = 0; c < norm.table.c; ++c) fixed_column(norm, c);
}

void norm_statistics(const Launch& launch, const View& z, const Norm& norm) {
    ChannelSums sums(launch.threads, z.c);
    over_pixels(launch, z, [&](int worker, int64_t first, int64_t count) { sums.add_moments(worker, z, first, count); });
    sums.finish_moments(z, norm);
}

void norm_backward(const Launch& launch, const Source& dz, bool batch_statistics, const Span<float>& dscales,
                   const Span<float>& dbiases) {
    const FoldedTable table(dz.table, dz.values.c);
    ChannelSums sums(launch.threads, dz.values.c);
    over_pixels(launch, dz.values,
                [&](int worker, int64_t first, int64_t count) { sums.add_gradients(worker, dz, table, first, count); });
    for (int c = 0; c < dz.values.c; ++c) {
        const Pair gradients = backward_column(dz, c, 0, sums.total(0, c), sums.total(1, c), batch_statistics);
        dbiases[c] = float(gradients.first);
        if (dscales) dscales[c] = float(gradients.second);
    }
}

}  // namespace dn::DN_TARGET
