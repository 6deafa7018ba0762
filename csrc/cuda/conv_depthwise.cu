// Depthwise convolution, NHWC. It has no matrix product to speak of and is bound by memory: each
// kernel moves its two tensors once, and the taps' re-reads hit the cache.
#include "cuda/conv.cuh"

namespace dn::DN_TARGET {
namespace {

// Channels x taps to taps x channels, so that a pack's weights lie together.
struct Transpose {
    const float* weights;
    int taps, channels;
    float* out;
    __device__ void operator()(int64_t i) const { out[i] = weights[int(i) % channels * taps + int(i) / channels]; }
};

// z from x, or with GRADIENT, dx from dz. A thread's pixels share each load of the weights.
template <class P, bool GRADIENT>
struct DepthwiseFilter {
    static constexpr int N = P::N, UNROLL = 4;
    View in, out;
    const float* weights;
    int size;
    ConvShape shape;
    Grid grid;
    Divisor stride_y, stride_x;
    Partials partials;

    // The row or column of `in` that a tap joins to one of `out`, or a negative number.
    static __device__ __forceinline__ int joined(int at, int offset, const Divisor& stride) {
        if (!GRADIENT) return at * stride.value + offset;
        const int quotient = stride.quotient(most(at - offset, 0));
        return quotient * stride.value == at - offset ? quotient : -1;
    }

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        PairSums<N> moments;
        for (int base = walk.first; base < walk.end; base += walk.stride) {
            Position at[UNROLL];
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) at[u] = grid(walk.pixel(base, u));
            Floats<N> sums[UNROLL] = {};
            for (int down = 0; down < size; ++down) {
#pragma unroll 1
                for (int across = 0; across < size; ++across) {
                    const Floats<N> weight = load_floats<N>(weights + (down * size + across) * out.c + walk.c);
                    typename P::Raw raw[UNROLL] = {};
                    DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                        const int row = joined(at[u].y, down * shape.dilation - shape.pad, stride_y);
                        const int column = joined(at[u].x, across * shape.dilation - shape.pad, stride_x);
                        if (inside(in, row, column)) raw[u] = P::load(in, pixel_at(in, at[u].image, row, column), walk.c);
                    }
                    DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                        const Floats<N> value = P::unpack(in, raw[u]);
                        DN_UNROLL for (int i = 0; i < N; ++i) sums[u][i] += value[i] * weight[i];
                    }
                }
            }
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                if (!walk.has(base, u)) continue;
                const typename P::Raw rounded = P::pack(out, sums[u]);
                P::store(out, walk.pixel(base, u), walk.c, rounded);
                if (!GRADIENT) moments.add_moments(P::unpack(out, rounded));
            }
        }
        if (!GRADIENT && partials.data) moments.write(shared<LineSums>(), walk.lanes, walk.lines, partials);
    }
};

template <bool GRADIENT>
Partials filter(const Launch& launch, const Convolution& conv, const View& in, const View& out, int groups) {
    const View& weights = conv.weights;
    // The transposed weights take the start of the workspace, and the sums the rest.
    const int64_t taken = round_up(weights.size(), 4);
    workspace_holds(launch, taken);
    Launch rest = launch;
    rest.workspace = {launch.workspace.data + taken, launch.workspace.size - taken};
    each_index(launch, weights.size(), Transpose{weights.at<float>(0), weights.h * weights.w, weights.n, launch.workspace.data});

    Partials partials{};
    with_pack({out, in}, {}, [&](auto pack) {
        using Pass = DepthwiseFilter<decltype(pack), GRADIENT>;
        const Sweep plan = groups ? plan_sums<Pass>(rest, out, groups, int64_t(2) * groups * out.c) : plan_plain<Pass>(launch, out, 1);
        if (groups) partials = {rest.workspace.data, groups, plan.splits, out.c};
        run_sweep<LineSums>(launch, plan,
                            Pass{in, out, launch.workspace.data, weights.h, conv.shape, Grid(out), Divisor(conv.shape.stride_y),
                                 Divisor(conv.shape.stride_x), partials});
    });
    return partials;
}

// Each split's share of the gradient of nine taps, from `first_tap` on.
template <class P>
struct DepthwiseWeights {
    static constexpr int N = P::N, UNROLL = 1, TAPS = 9;
    View x, dz;
    ConvShape shape;
    Grid grid;
    int first_tap, all_taps;
    Tap taps[TAPS];
    float* shares;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        Floats<N> sums[TAPS] = {};
        for (int pixel = walk.first; pixel < walk.end; pixel += walk.stride) {
            const Position at = grid(pixel);
            const typename P::Raw raw_gradient = P::load(dz, pixel, walk.c);
            typename P::Raw raw[TAPS] = {};
            DN_UNROLL for (int t = 0; t < TAPS; ++t) {
                const int row = at.y * shape.stride_y + taps[t].down, column = at.x * shape.stride_x + taps[t].across;
                if (inside(x, row, column)) raw[t] = P::load(x, pixel_at(x, at.image, row, column), walk.c);
            }
            const Floats<N> gradient = P::unpack(dz, raw_gradient);
            DN_UNROLL for (int t = 0; t < TAPS; ++t) {
                const Floats<N> value = P::unpack(x, raw[t]);
                DN_UNROLL for (int i = 0; i < N; ++i) sums[t][i] += value[i] * gradient[i];
            }
        }
        const int c = blockIdx.x * walk.lanes * N + threadIdx.x;
        DN_UNROLL for (int t = 0; t < TAPS; ++t) {
            const float total = sum_lines(shared<LineSums>(), sums[t], walk.lanes, walk.lines);
            if (int(threadIdx.x) < walk.lanes * N && c < dz.c && first_tap + t < all_taps)
                shares[(int64_t(blockIdx.y) * dz.c + c) * all_taps + first_tap + t] = total;
        }
    }
};

}  // namespace

Partials depthwise_forward(const Launch& launch, const Convolution& conv, const View& z, int groups) {
    return filter<false>(launch, conv, conv.x, z, groups);
}

void depthwise_input_gradient(const Launch& launch, const Convolution& conv, const View& dz, const View& dx) {
    filter<true>(launch, conv, dz, dx, 0);
}

void depthwise_weight_gradient(const Launch& launch, const Convolution& conv, const View& dz, const View& dweights) {
    with_pack({dz, conv.x}, {}, [&](auto pack) {
        using Pass = DepthwiseWeights<decltype(pack)>;
        // A block ends with nine sums through shared memory, so it should have many pixels to show for them.
        const Sweep plan = plan_sums<Pass>(launch, dz, 1, dweights.size(), 8);
        Pass pass{conv.x, dz, conv.shape, Grid(dz), 0, dweights.h * dweights.w, {}, launch.workspace.data};
        for (; pass.first_tap < pass.all_taps; pass.first_tap += Pass::TAPS) {
            for (int t = 0; t < Pass::TAPS; ++t)
                pass.taps[t] = tap_at(least(pass.first_tap + t, pass.all_taps - 1), dweights.h, conv.shape);
            run_sweep<LineSums>(launch, plan, pass);
        }
        add_shares(launch, plan.splits, dweights);
    });
}

}  // namespace dn::DN_TARGET
