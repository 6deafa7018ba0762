// 3x3 convolution at stride 1 by Winograd's method, NHWC, with the weights transformed once.
// Tiles of x are transformed, each point of a tile is one matrix product over the channels, and the
// results are transformed back. F(4x4, 3x3) needs a quarter of the multiplications, but its weights
// take 4 times the memory. A small grid has too few tiles to pay for reading those, so it gets
// F(2x2, 3x3), with 4/9 of the multiplications and 16/9 of the memory.
#include "cpu/winograd_tile.h"
#include "engine/product.h"

namespace dn::DN_TARGET::engine {
namespace {

using winograd::transform;

struct LargeTile {
    static constexpr int OUT = 4, IN = 6;
    using Input = winograd::Input;
    using Output = winograd::Output;
    using Weights = winograd::Weights;
};

struct SmallTile {
    static constexpr int OUT = 2, IN = 4;
    struct Input {
        static constexpr int FROM = IN, TO = IN;
        static DN_INLINE void apply(const Vec* x, Vec* y) { y[0] = x[0] - x[2], y[1] = x[1] + x[2], y[2] = x[2] - x[1], y[3] = x[1] - x[3]; }
    };
    struct Output {
        static constexpr int FROM = IN, TO = OUT;
        static DN_INLINE void apply(const Vec* x, Vec* y) { y[0] = x[0] + x[1] + x[2], y[1] = x[1] - x[2] - x[3]; }
    };
    struct Weights {
        static constexpr int FROM = 3, TO = IN;
        static DN_INLINE void apply(const Vec* x, Vec* y) { y[0] = x[0], y[1] = .5f * (x[0] + x[2] + x[1]), y[2] = .5f * (x[0] + x[2] - x[1]), y[3] = x[2]; }
    };
};

// A tile's first pixel, in the output.
struct Corner {
    int top, left;
};
using Corners = std::vector<Corner>;

// Some tiles' transforms, as points x tiles x channels.
struct Points {
    float* data;
    int64_t point_step, tile_step;
    float* at(int point, int64_t tile) const { return data + point * point_step + tile * tile_step; }
};

// An odd number of cache lines, so that things this far apart do not compete for the same sets.
int64_t odd_lines(int64_t floats) { return round_up(floats, 16) | 16; }

template <class Tile>
class Winograd : public PackedConv {
    static constexpr int OUT = Tile::OUT, IN = Tile::IN, POINTS = IN * IN;

  public:
    Winograd(const Launch& launch, const FoldedConv& conv)
        : PackedConv(conv),
          tiles(ceil_div(width, OUT) * ceil_div(height, OUT)),
          weights(POINTS, channels, filters),
          biases(Floats::zeros(filters)),
          // Each chunk reads all the weights, so those that overflow the cache get longer chunks.
          chunk_tiles(weights.floats() > 1 << 18 ? 64 : 24),
          input_step(odd_lines(channels)),
          output_step(odd_lines(filters)) {
        for (int filter = 0; filter < filters; ++filter) biases[filter] = conv.biases[filter];
        parallel(launch, ceil_div(filters, LANES), [&](int, int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i) pack(conv, int(i * LANES));
        });
    }

    int64_t scratch_floats(int threads) const override {
        if (is_shared(threads)) return POINTS * (odd_lines(tiles * input_step) + odd_lines(tiles * output_step));
        return threads * (POINTS + 1) * slot_floats();
    }

    void run(const Launch& launch, const ConvViews& views, Scratch scratch, const Wanted* wanted) const override {
        const View& x = views.x;
        Corners corners;
        corners.reserve(tiles);
        for (int top = 0; top < height; top += OUT)
            for (int left = 0; left < width; left += OUT)
                if (!wanted || wanted->has(top, left)) corners.push_back({top, left});
        if (corners.empty()) return;
        const Target target = Target::of(views, activation);
        if (is_shared(launch.threads))
            run_shared(launch, corners, x, target, scratch.floats);
        else
            run_apart(launch, corners, x, target, scratch.floats);
    }

  private:
    bool is_shared(int threads) const { return threads > 1 && tiles < threads * chunk_tiles / 2; }
    int64_t slot_floats() const { return odd_lines(least(chunk_tiles, tiles) * most(input_step, output_step)); }

    // Each thread takes its own tiles through all three stages. A point's product goes where the
    // point before it lay, which halves the cache that a chunk needs.
    void run_apart(const Launch& launch, const Corners& corners, const View& x, const Target& y, float* scratch) const {
        const auto rows = multiples(chunk_tiles, input_step);
        share_out(launch, corners.size(), [&](int worker, int64_t begin, int64_t end) {
            float* own = scratch + worker * (POINTS + 1) * slot_floats();
            const Points inputs{own + slot_floats(), slot_floats(), input_step}, products{own, slot_floats(), output_step};
            const int64_t length = ceil_div(end - begin, ceil_div(end - begin, chunk_tiles));
            for (int64_t first = begin; first < end; first += length) {
                const int count = int(least(length, end - first));
                for (int i = 0; i < count; ++i) transform_input(x, corners[first + i], inputs.at(0, i), inputs.point_step);
                multiply(inputs, rows, count, 0, POINTS * weights.panels(), products);
                for (int i = 0; i < count; ++i) transform_output(products.at(0, i), products.point_step, corners[first + i], y);
            }
        });
    }

    // With few tiles, the threads share out the weights instead.
    void run_shared(const Launch& launch, const Corners& corners, const View& x, const Target& y, float* scratch) const {
        const auto rows = multiples(tiles, input_step);
        const Points inputs{scratch, odd_lines(tiles * input_step), input_step};
        const Points products{inputs.at(POINTS, 0), odd_lines(tiles * output_step), output_step};
        share_out(launch, corners.size(), [&](int, int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i) transform_input(x, corners[i], inputs.at(0, i), inputs.point_step);
        });
        share_out(launch, POINTS * weights.panels(), [&](int, int64_t begin, int64_t end) { multiply(inputs, rows, int(corners.size()), int(begin), int(end), products); });
        share_out(launch, corners.size(), [&](int, int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i) transform_output(products.at(0, i), products.point_step, corners[i], y);
        });
    }

    // Panels are counted through all the points.
    void multiply(const Points& inputs, const std::vector<int32_t>& rows, int count, int first_panel, int last_panel, const Points& products) const {
        const int32_t whole = 0;
        for (int i = first_panel; i < last_panel; ++i) {
            const int point = i / weights.panels();
            const Patches a{inputs.at(point, 0), rows.data(), &whole, 1, channels};
            weights.multiply(a, count, point, i % weights.panels(), Target::plain(products.at(point, 0), products.tile_step));
        }
    }

    void transform_input(const View& x, Corner tile, float* out, int64_t point_step) const {
        const int top = tile.top - shape.pad, left = tile.left - shape.pad;
        const int64_t step = x.stride, row_step = x.w * step, corner = top * row_step + left * step;
        const float* in = x.at<float>(0);
        const int rows = x.h, columns = x.w, count = channels;
        const bool is_inside = top >= 0 && left >= 0 && top + IN <= rows && left + IN <= columns;
        for (int c = 0; c < count; c += LANES) {
            const int n = least(LANES, count - c);
            const auto get = [=](int y, int x, int lanes) DN_LAMBDA { return load(in + (corner + c + y * row_step + x * step), lanes); };
            const auto set = [=](int y, int x, Vec v) DN_LAMBDA { put(out + c + (y * IN + x) * point_step, v); };
            if (is_inside && n == LANES)
                transform<typename Tile::Input>([=](int y, int x) DN_LAMBDA { return get(y, x, LANES); }, set);
            else
                transform<typename Tile::Input>(
                    [=](int y, int x) DN_LAMBDA { return unsigned(top + y) < unsigned(rows) && unsigned(left + x) < unsigned(columns) ? get(y, x, n) : Vec{}; }, set);
        }
    }

    void transform_output(const float* in, int64_t point_step, Corner tile, const Target& y) const {
        const int top = tile.top, left = tile.left;
        const int rows = least(OUT, height - top), columns = least(OUT, width - left), count = filters;
        const Target corner = y.from(int64_t(top) * width + left, 0);
        const int64_t step = y.stride, row_step = width * step;
        const Fused activate = y.fused();
        for (int c = 0; c < count; c += LANES) {
            const int n = least(LANES, count - c);
            const Vec bias = load(&biases[c]);
            float* out = corner.data + c;
            const auto get = [=](int y, int x, int lanes) DN_LAMBDA { return load(in + c + (y * IN + x) * point_step, lanes); };
            const auto set = [=](int y, int x, Vec v, int lanes) DN_LAMBDA { put(out + y * row_step + x * step, activate(v + bias), lanes); };
            if (rows == OUT && columns == OUT && n == LANES)
                transform<typename Tile::Output>([=](int y, int x) DN_LAMBDA { return get(y, x, LANES); },
                                                 [=](int y, int x, Vec v) DN_LAMBDA { set(y, x, v, LANES); });
            else
                transform<typename Tile::Output>([=](int y, int x) DN_LAMBDA { return get(y, x, LANES); }, [=](int y, int x, Vec v) DN_LAMBDA {
                    if (y < rows && x < columns) set(y, x, v, n);
                });
        }
        for (int row = 0; row < rows; ++row) corner.from(int64_t(row) * width, 0).finish(columns, count);
    }

    // A vector of filters.
    void pack(const FoldedConv& conv, int first) {
        const auto column = weights.column(0, first);
        const int64_t point_step = weights.floats() / POINTS;
        for (int c = 0; c < channels; ++c) {
            float taps[9][LANES] = {};
            for (int lane = 0; lane < least(LANES, filters - first); ++lane)
                for (int tap = 0; tap < 9; ++tap) taps[tap][lane] = conv.weight(first + lane, tap, c);
            transform<typename Tile::Weights>([&](int y, int x) DN_LAMBDA { return load(taps[y * 3 + x]); },
                                              [&](int y, int x, Vec v) DN_LAMBDA { put(column.data + (y * IN + x) * point_step + c * column.step, v); });
        }
    }

    const int64_t tiles;
    PackedMatrices weights;
    const Floats biases;
    const int64_t chunk_tiles, input_step, output_step;
};

}  // namespace

std::unique_ptr<PackedConv> pack_winograd(const Launch& launch, const FoldedConv& conv) {
    const int64_t large_tiles = ceil_div(conv.output_height(), LargeTile::OUT) * ceil_div(conv.output_width(), LargeTile::OUT);
    if (large_tiles < 24) return std::make_unique<Winograd<SmallTile>>(launch, conv);
    return std::make_unique<Winograd<LargeTile>>(launch, conv);
}

}  // namespace dn::DN_TARGET::engine
