// out = a + b, NHWC: batch norm with its activation and a shortcut's sum, a route's copy, or the
// gradient dz. Reads each input once and writes once.
#include "cuda/reader.cuh"
#include "cuda/sweep.cuh"

namespace dn::DN_TARGET {
namespace {

template <class P>
struct StoreOutput {
    static constexpr int N = P::N, UNROLL = 4;
    Source a;
    View out;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        const Reader<P> reader(a, walk.c, walk.group);
        for (int base = walk.first; base < walk.end; base += walk.stride) {
            typename P::Raw z[UNROLL];
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) z[u] = reader.load(walk.pixel(base, u));
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                const Floats<N> y = reader.output(z[u]);
                if (walk.has(base, u)) put<P>(out, walk.pixel(base, u), walk.c, y);
            }
        }
    }
};

template <class P>
struct StoreSum {
    static constexpr int N = P::N, UNROLL = N > 1 ? 2 : 4;
    Source a, b;
    View out;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        const bool in_both = walk.c < b.values.c;
        const Reader<P> left(a, walk.c, walk.group), right(b, in_both ? walk.c : 0, walk.group);
        for (int base = walk.first; base < walk.end; base += walk.stride) {
            typename P::Raw first[UNROLL], second[UNROLL];
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                first[u] = left.load(walk.pixel(base, u));
                second[u] = right.load(walk.pixel(base, u));
            }
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                Floats<N> sum = left.output(first[u]);
                const Floats<N> term = right.output(second[u]);
                DN_UNROLL for (int i = 0; i < N; ++i) sum[i] = in_both ? sum[i] + term[i] : sum[i];
                if (walk.has(base, u)) put<P>(out, walk.pixel(base, u), walk.c, sum);
            }
        }
    }
};

template <class P>
struct StoreGradient {
    static constexpr int N = P::N, UNROLL = N > 1 ? 2 : 4;
    Source a;
    View out;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        const GradientReader<P> reader(a, walk.c, walk.group);
        for (int base = walk.first; base < walk.end; base += walk.stride) {
            typename P::Raw z[UNROLL], dy[UNROLL];
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                z[u] = reader.load(walk.pixel(base, u));
                dy[u] = reader.load_gradient(walk.pixel(base, u));
            }
            DN_UNROLL for (int u = 0; u < UNROLL; ++u) {
                const Floats<N> dz = reader.dz(z[u], dy[u]);
                if (walk.has(base, u)) put<P>(out, walk.pixel(base, u), walk.c, dz);
            }
        }
    }
};

}  // namespace

void store(const Launch& launch, const Source& a, const Source& b, const View& out) {
    with_pack({out, a.values, a.gradient, b.values}, {a.table, b.table}, [&](auto pack) {
        using P = decltype(pack);
        const int groups = most(groups_of(a), groups_of(b));
        if (a.gradient)
            sweep(launch, out, groups, StoreGradient<P>{a, out});
        else if (b.values)
            sweep(launch, out, groups, StoreSum<P>{a, b, out});
        else
            sweep(launch, out, groups, StoreOutput<P>{a, out});
    });
}

}  // namespace dn::DN_TARGET
