// Max pooling, NHWC. The first maximum in a window wins, as in Darknet. Backward gathers from the
// windows that cover an element, so it needs no atomics. Moves x, y and a 16-bit tap per output.
#include <cfloat>

#include "cuda/reader.cuh"
#include "cuda/sweep.cuh"

namespace dn::DN_TARGET {
namespace {

template <class P>
struct PoolForward {
    static constexpr int N = P::N, UNROLL = 1, AT_ONCE = 4;
    Source x;
    PoolShape shape;
    View y, taps;
    Grid grid;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        const Reader<P> reader(x, walk.c, walk.group);
        for (int pixel = walk.first; pixel < walk.end; pixel += walk.stride) {
            const Position at = grid(pixel);
            const int top = at.y * shape.stride_y - shape.pad / 2, left = at.x * shape.stride_x - shape.pad / 2;
            const int first_column = most(left, 0), end_column = least(left + shape.size, x.values.w);
            const int end_row = first_column < end_column ? least(top + shape.size, x.values.h) : 0;
            Floats<N> best;
            int best_tap[N] = {};
            DN_UNROLL for (int i = 0; i < N; ++i) best[i] = -FLT_MAX;
            for (int row = most(top, 0), column = first_column; row < end_row;) {
                typename P::Raw raw[AT_ONCE];
                int tap[AT_ONCE];
                // Past the window's end its last row comes again, and cannot beat itself.
                DN_UNROLL for (int u = 0; u < AT_ONCE; ++u) {
                    raw[u] = reader.load(pixel_at(x.values, at.image, least(row, end_row - 1), column));
                    tap[u] = (row - top) * shape.size + column - left;
                    if (++column == end_column) column = first_column, ++row;
                }
                DN_UNROLL for (int u = 0; u < AT_ONCE; ++u) {
                    const Floats<N> value = reader.output(raw[u]);
                    DN_UNROLL for (int i = 0; i < N; ++i) {
                        if (value[i] > best[i]) best[i] = value[i], best_tap[i] = tap[u];
                    }
                }
            }
            put<P>(y, pixel, walk.c, best);
            Vector<int16_t, N> narrow;
            DN_UNROLL for (int i = 0; i < N; ++i) narrow[i] = int16_t(best_tap[i]);
            if (taps) store_vector(taps.at<int16_t>(pixel) + walk.c, narrow);
        }
    }
};

template <class P>
struct PoolBackward {
    static constexpr int N = P::N, UNROLL = 1;
    View dy, taps, dx;
    PoolShape shape;
    Grid grid;
    Divisor stride_y, stride_x;

    __device__ __forceinline__ void operator()(const Walk& walk) const {
        for (int pixel = walk.first; pixel < walk.end; pixel += walk.stride) {
            const Position at = grid(pixel);
            const int y = at.y + shape.pad / 2, x = at.x + shape.pad / 2;
            const int last_row = least(stride_y.quotient(y), dy.h - 1), last_column = least(stride_x.quotient(x), dy.w - 1);
            const int first_row = stride_y.quotient(most(y - shape.size + shape.stride_y, 0));
            const int first_column = stride_x.quotient(most(x - shape.size + shape.stride_x, 0));
            Floats<N> sum{};
            for (int row = first_row; row <= last_row; ++row) {
#pragma unroll 2
                for (int column = first_column; column <= last_column; ++column) {
                    const int out = pixel_at(dy, at.image, row, column);
                    const int tap = (y - row * shape.stride_y) * shape.size + x - column * shape.stride_x;
                    const auto winner = load_vector<Vector<int16_t, N>>(taps.at<int16_t>(out) + walk.c);
                    const Floats<N> gradient = P::unpack(dy, P::load(dy, out, walk.c));
                    DN_UNROLL for (int i = 0; i < N; ++i) sum[i] += winner[i] == tap ? gradient[i] : 0;
                }
            }
            put<P>(dx, pixel, walk.c, sum);
        }
    }
};

}  // namespace

void maxpool_forward(const Launch& launch, const Source& x, const PoolShape& shape, const View& y, const View& taps) {
    pixel_count(x.values);
    with_pack({y, x.values}, {x.table, taps},
              [&](auto pack) { sweep(launch, y, groups_of(x), PoolForward<decltype(pack)>{x, shape, y, taps, Grid(y)}); });
}

void maxpool_backward(const Launch& launch, const View& dy, const View& taps, const PoolShape& shape, const View& dx) {
    with_pack({dx, dy}, {taps}, [&](auto pack) {
        sweep(launch, dx, 1, PoolBackward<decltype(pack)>{dy, taps, dx, shape, Grid(dx), Divisor(shape.stride_y), Divisor(shape.stride_x)});
    });
}

}  // namespace dn::DN_TARGET
