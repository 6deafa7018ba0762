// Batch norm's sums for each group of images, NHWC. Forward: the mean and variance of z, reading z once.
// Backward: the sums of g and g (z - mean), reading z and dy once. See math/norm.h.
#include "cuda/reader.cuh"
#include "cuda/sums.cuh"

namespace dn::DN_TARGET {
namespace {

struct FixedColumn {
    Norm norm;
    __device__ void operator()(int64_t c) const { fixed_column(norm, int(c)); }
};

// Sums about a value of the channel's own do not cancel when the mean dwarfs the spread.
__device__ __forceinline__ int pivot_pixel(const View& z, int groups, int group) {
    return pixel_at(z, z.n / groups * group, z.h / 2, z.w / 2);
}

template <class P>
struct SumMoments {
    static constexpr int N = P::N, UNROLL = 4;
    View z;
    Partials partials;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        const Floats<N> pivot = P::unpack(z, P::load(z, pivot_pixel(z, partials.groups, walk.group), walk.c));
        PairSums<N> sums;
        for (int base = walk.first; base < walk.end; base += walk.stride) {
            typename P::Raw raw[UNROLL];
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) raw[u] = P::load(z, walk.pixel(base, u), walk.c);
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                Floats<N> x = P::unpack(z, raw[u]);
                DN_UNROLL for (int i = 0; i < N; ++i) x[i] = walk.has(base, u) ? x[i] - pivot[i] : 0;
                sums.add_moments(x);
            }
        }
        sums.write(shared<LineSums>(), walk.lanes, walk.lines, partials);
    }
};

template <class P>
struct SumGradients {
    static constexpr int N = P::N, UNROLL = N > 1 ? 2 : 4;
    Source dz;
    Partials partials;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        const Reader<P> reader(dz, walk.c, walk.group);
        const Floats<N> mean = table_row<N>(dz.table, MEAN, walk.c, walk.group);
        PairSums<N> sums;
        for (int base = walk.first; base < walk.end; base += walk.stride) {
            typename P::Raw raw[UNROLL], dy[UNROLL];
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                raw[u] = reader.load(walk.pixel(base, u));
                dy[u] = reader.load_gradient(walk.pixel(base, u));
            }
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                const Floats<N> z = reader.unpack(raw[u]), g = reader.through_activation(z, dy[u]);
                if (!walk.has(base, u)) continue;
                DN_UNROLL for (int i = 0; i < N; ++i) {
                    sums.first[i] += g[i];
                    sums.second[i] += g[i] * (z[i] - mean[i]);
                }
            }
        }
        sums.write(shared<LineSums>(), walk.lanes, walk.lines, partials);
    }
};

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

// This kernel is all latency, so a block takes few channels (one 32-byte sector of pairs) and many slices of their partial sums.
constexpr int CHANNELS = 4, SLICES = THREADS / CHANNELS;

struct SliceSums {
    Pair of[SLICES][CHANNELS];
};

template <class Finish>
__global__ void __launch_bounds__(THREADS) finish_kernel(Partials partials, Finish finish) {
    auto& sums = shared<SliceSums>().of;
    const int lane = threadIdx.x % CHANNELS, slice = threadIdx.x / CHANNELS, c = blockIdx.x * CHANNELS + lane;
    const int at_once = least(partials.groups, SLICES), parts = least(SLICES / at_once, partials.splits), part = slice % parts;
    const bool folds = slice == 0 && c < partials.channels;
    Floats<2> folded = folds ? finish.start(c) : Floats<2>{};
    for (int first = 0; first < partials.groups; first += at_once) {
        const int count = least(at_once, partials.groups - first), group = first + slice / parts;
        const bool busy = slice / parts < count && c < partials.channels;
        Pair mine{0, 0};
        if (busy) {
#pragma unroll 8
            for (int split = part; split < partials.splits; split += parts) {
                const Floats<2> pair = load_floats<2>(partials.at(group, split, c));
                mine.first += pair[0], mine.second += pair[1];
            }
        }
        sums[slice][lane] = mine;
        __syncthreads();
        if (busy && part == 0) {
            for (int i = 1; i < parts; ++i) mine.first += sums[slice + i][lane].first, mine.second += sums[slice + i][lane].second;
            sums[slice][lane] = finish.column(c, group, mine);
        }
        __syncthreads();
        if (folds)
            for (int i = 0; i < count; ++i) finish.fold(folded, first + i, sums[i * parts][lane]);
        __syncthreads();
    }
    if (folds) finish.end(c, folded);
}

template <class Finish>
void run_finish(const Launch& launch, const Partials& partials, const Finish& finish) {
    run<SliceSums>(launch, finish_kernel<Finish>, dim3(unsigned(ceil_div(partials.channels, CHANNELS))), THREADS, partials, finish);
}

template <class Pass, class Input, class Finish>
void sum_pairs(const Launch& launch, const View& z, int groups, const Input& input, const Finish& finish) {
    const Sweep plan = plan_sums<Pass>(launch, z, groups, int64_t(2) * groups * z.c);
    const Partials partials{launch.workspace.data, groups, plan.splits, z.c};
    run_sweep<LineSums>(launch, plan, Pass{input, partials});
    run_finish(launch, partials, finish);
}

}  // namespace

void norm_fixed(const Launch& launch, const Norm& norm) { each_index(launch, norm.table.c, FixedColumn{norm}); }

void norm_statistics(const Launch& launch, const View& z, const Norm& norm) {
    with_pack({z}, {}, [&](auto pack) { sum_pairs<SumMoments<decltype(pack)>>(launch, z, norm.table.n, z, FinishMoments{z, norm, true}); });
}

void finish_statistics(const Launch& launch, const Partials& partials, const View& z, const Norm& norm) {
    run_finish(launch, partials, FinishMoments{z, norm, false});
}

void norm_backward(const Launch& launch, const Source& dz, bool batch_statistics, const Span<float>& dscales,
                   const Span<float>& dbiases) {
    with_pack({dz.values, dz.gradient}, {dz.table}, [&](auto pack) {
        sum_pairs<SumGradients<decltype(pack)>>(launch, dz.values, dz.table.n, dz, FinishGradients{dz, batch_statistics, dscales, dbiases});
    });
}

}  // namespace dn::DN_TARGET
