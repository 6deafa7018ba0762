// Batch norm's sums, NHWC. Forward: the mean and variance of z, reading z once.
// Backward: the sums of g and g (z - mean), reading z and dy once. See math/norm.h.
#include "cpu/norm.h"

#include "cpu/activations.h"
#include "cpu/memory.h"
#include "math/norm.h"

namespace dn::DN_TARGET {
namespace {

constexpr int64_t BLOCK_RUNS = 64;  // fp32 adds this many terms before fp64 takes over
constexpr int RUNS = 4;             // and this many between visits to its sums in memory
constexpr int AHEAD = 4 * RUNS;     // how far ahead the gradients' sums prefetch

// Calls body(pixel, runs, floats): `runs` runs of `floats`, each `fold` pixels on from the last.
template <class Body>
DN_INLINE void each_block(int64_t count, int fold, int channels, Body body) {
    const int64_t runs = count / fold;
    for (int64_t run = 0; run < runs; run += BLOCK_RUNS) body(run * fold, least(BLOCK_RUNS, runs - run), fold * channels);
    if (count % fold) body(runs * fold, 1, int(count % fold) * channels);
}

// Calls body(run, count) with a count that is a constant: RUNS, or 1 for the last few.
template <class Body>
DN_INLINE void in_groups(int64_t run, int64_t end, Body body) {
    for (; run + RUNS <= end; run += RUNS) body(run, std::integral_constant<int, RUNS>());
    for (; run < end; ++run) body(run, std::integral_constant<int, 1>());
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
        const int64_t step = fold * z.stride;
        in_groups(1, runs, [=](int64_t run, auto together) DN_LAMBDA {
            constexpr int COUNT = decltype(together)::value;
            each_vector(floats, [=](int64_t i, int n) DN_LAMBDA {
                const Vec pivot = load(pivots + i, n);
                Vec sum = load(sums + i, n), square = load(squares + i, n);
#pragma GCC unroll 4
                for (int j = 0; j < COUNT; ++j) {
                    const Vec d = load(row + (run + j) * step + i, n) - pivot;
                    sum += d;
                    square += d * d;
                }
                put(sums + i, sum, n);
                put(squares + i, square, n);
            });
        });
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
    const int64_t length = round_up(table.length, LANES);
    const Floats scratch = Floats::unset(2 * length);
    float *sums = scratch.data(), *moments = sums + length;
    each_block(count, fold, channels, [&](int64_t pixel, int64_t runs, int floats) {
        std::memset(sums, 0, 2 * length * sizeof(float));
        const int64_t z_step = fold * values.stride, dy_step = fold * gradient.stride;
        in_groups(0, runs, [=](int64_t run, auto together) DN_LAMBDA {
            constexpr int COUNT = decltype(together)::value;
            const T *zs = values.at<T>(first + pixel + run * fold), *dy = gradient.at<T>(first + pixel + run * fold);
            each_vector(floats, [=](int64_t i, int n) DN_LAMBDA {
                const Vec scale = load(gain + i), offset = load(shift + i), centre = load(mean + i);
                Vec sum = load(sums + i), moment = load(moments + i);
#pragma GCC unroll 4
                for (int j = 0; j < COUNT; ++j) {
                    if (i * sizeof(T) % LINE_BYTES == 0) {
                        __builtin_prefetch(zs + (j + AHEAD) * z_step + i, 0, 2);
                        __builtin_prefetch(dy + (j + AHEAD) * dy_step + i, 0, 2);
                    }
                    const Vec z = load(zs + j * z_step + i, n), g = act.backward(z * scale + offset, load(dy + j * dy_step + i, n));
                    sum += g;
                    moment += g * (z - centre);
                }
                put(sums + i, sum);
                put(moments + i, moment);
            });
        });
        add_folded(sums, floats, channels, totals);
        add_folded(moments, floats, channels, totals + channels);
    });
}

// The sums that add(sums, worker, first, count) makes from even shares of the pixels.
template <class Add>
ChannelSums over_pixels(const Launch& launch, const View& z, Add add) {
    const int64_t chunk = chunk_pixels(z.c), chunks = ceil_div(z.pixels(), chunk);
    const int workers = balanced_workers(launch, chunks, 64);
    ChannelSums sums(workers, z.c);
    in_shares(launch, workers, chunks, [&](int worker, int64_t begin, int64_t end) {
        add(sums, worker, begin * chunk, least(end * chunk, z.pixels()) - begin * chunk);
    });
    return sums;
}

}  // namespace

void ChannelSums::add_moments(int worker, const View& z, int64_t first, int64_t count) {
    with_real(z, [&](auto type) { moments<decltype(type)>(z, first, count, totals[worker].data()); });
}

void ChannelSums::add_moments(int worker, const View& run) {
    const int fold = run.c / channels;
    add_moments(worker, {run.data, run.dtype, 1, 1, 1, channels, run.stride / fold}, 0, run.pixels() * fold);
}

void ChannelSums::add_gradients(int worker, const Source& dz, const FoldedTable& table, int64_t first, int64_t count) {
    with_real(dz.values, [&](auto type) {
        with_vector_activation<decltype(type)>(dz.activation, [&](auto act) {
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
    const auto add = [&](ChannelSums& sums, int worker, int64_t first, int64_t count) { sums.add_moments(worker, z, first, count); };
    over_pixels(launch, z, add).finish_moments(z, norm);
}

void norm_backward(const Launch& launch, const Source& dz, bool batch_statistics, const Span<float>& dscales,
                   const Span<float>& dbiases) {
    const FoldedTable table(dz.table, dz.values.c);
    const ChannelSums sums = over_pixels(launch, dz.values, [&](ChannelSums& running, int worker, int64_t first, int64_t count) {
        running.add_gradients(worker, dz, table, first, count);
    });
    for (int c = 0; c < dz.values.c; ++c) {
        const Pair gradients = backward_column(dz, c, 0, sums.total(0, c), sums.total(1, c), batch_statistics);
        dbiases[c] = float(gradients.first);
        if (dscales) dscales[c] = float(gradients.second);
    }
}

}  // namespace dn::DN_TARGET
