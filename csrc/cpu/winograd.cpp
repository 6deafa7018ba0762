// Winograd convolution, NHWC: 4x4 tiles are transformed (winograd_tile.h), each of the 36 points is
// one matrix product over channels, and the results are transformed back. The transformed tiles are
// 2.25 times the size of their tensor, so they are made a chunk at a time and stay in the shared cache.
// Transformed weights would be 4 times their size, so they exist only a block at a time.
#include "cpu/winograd.h"

#include "cpu/gemm.h"
#include "cpu/norm.h"
#include "cpu/winograd_tile.h"

namespace dn::DN_TARGET::winograd {
namespace {

constexpr int PANEL = LANES > 8 ? 32 : 16;  // channels that lie together
constexpr int BLOCK = 64;                   // output channels per unit of work
constexpr int DEPTH = 128;                  // input channels per block of transformed weights
constexpr int64_t CHUNK_FLOATS = 3 << 19;

// Lines of tiles, counted through all images, and shared evenly among chunks.
struct Tiling {
    int across, down;
    int64_t lines, chunk_lines;

    Tiling(const Launch& launch, const View& grid, int64_t channels)
        : across(int(ceil_div(grid.w, OUT))), down(int(ceil_div(grid.h, OUT))), lines(int64_t(grid.n) * down) {
        // Each chunk transforms the weights again, which takes about 200 tiles to pay for.
        const int64_t tiles = most<int64_t>(200, CHUNK_FLOATS / (POINTS * channels));
        const int64_t even = ceil_div(lines, ceil_div(lines, ceil_div(tiles, across)));
        chunk_lines = least(lines, round_up(even, launch.threads));
    }
};

struct Chunk {
    int64_t first_line, lines;
    int tiles;

    Chunk(const Tiling& tiling, int64_t first)
        : first_line(first), lines(least(tiling.chunk_lines, tiling.lines - first)), tiles(int(lines * tiling.across)) {}
};

// A chunk's transformed tiles, as points x panels x tiles x PANEL.
struct Points {
    int channels;
    int64_t panel_step, point_step;
    Floats values;

    // Odd steps keep the 36 points of a tile out of each other's cache sets.
    Points(const Tiling& tiling, int count)
        : channels(count),
          panel_step((tiling.chunk_lines * tiling.across | 1) * PANEL),
          point_step(panel_step * ceil_div(count, PANEL) | 16),
          values(Floats::unset(POINTS * point_step)) {}
    float* at(int point, int64_t tile, int c) const { return &values[point * point_step + c / PANEL * panel_step + tile * PANEL + c % PANEL]; }

    Offsets channel_offsets() const {
        Offsets offsets;
        for (const int32_t panel : evenly(ceil_div(channels, PANEL), panel_step))
            for (int c = 0; c < PANEL; ++c) offsets.push_back(panel + c);
        return offsets;
    }
};

// M is Input for the 6x6 patch round a tile, or OutputGradient for the tile itself.
template <class M>
void to_points(const Launch& launch, const Reader& reader, const Tiling& tiling, const Chunk& chunk, const Points& points) {
    constexpr int BORDER = (M::FROM - OUT) / 2, LINES = 3;  // lines that are loaded together share their borders
    const WindowShape layout(-BORDER, tiling.across * OUT + 2 * BORDER, points.channels);
    const int64_t row_step = layout.row_floats(), step = layout.stride, point_step = points.point_step;
    balanced(launch, chunk.lines, LINES, [&](int, int64_t begin, int64_t end) {
        Window window(reader, layout, LINES * OUT + 2 * BORDER);
        for (int64_t line = begin, count; line < end; line += count) {
            const int image = int((chunk.first_line + line) / tiling.down), down = int((chunk.first_line + line) % tiling.down);
            count = least<int64_t>(least(LINES, tiling.down - down), end - line);
            const float* rows = window.load(image, down * OUT - BORDER, int(count) * OUT + 2 * BORDER);
            for (int64_t i = 0; i < count; ++i)
                for (int panel = 0; panel < points.channels; panel += PANEL)
                    for (int tile = 0; tile < tiling.across; ++tile)
                        for (int c = panel; c < least(panel + PANEL, points.channels); c += LANES) {
                            const float* in = rows + i * OUT * row_step + tile * OUT * step + c;
                            float* out = points.at(0, (line + i) * tiling.across + tile, c);
                            transform<M>([=](int y, int x) DN_LAMBDA { return load(in + y * row_step + x * step); },
                                         [=](int y, int x, Vec v) DN_LAMBDA { put(out + (y * IN + x) * point_step, v); });
                        }
        }
    });
}

void from_points(const Launch& launch, const Points& points, const Tiling& tiling, const Chunk& chunk, const View& out, ChannelSums* sums) {
    const WindowShape layout(0, tiling.across * OUT, int(round_up(out.c, LANES)));
    const int64_t row_step = layout.row_floats(), step = layout.stride, point_step = points.point_step;
    balanced(launch, chunk.lines, 1, [&](int worker, int64_t begin, int64_t end) {
        const Floats rows = Floats::unset(OUT * row_step);
        for (int64_t line = begin; line < end; ++line) {
            for (int panel = 0; panel < out.c; panel += PANEL)
                for (int tile = 0; tile < tiling.across; ++tile)
                    for (int c = panel; c < least(panel + PANEL, out.c); c += LANES) {
                        const float* in = points.at(0, line * tiling.across + tile, c);
                        const int n = least(LANES, out.c - c);
                        float* corner = &rows[tile * OUT * step + c];
                        const auto set = [=](int y, int x, Vec v) DN_LAMBDA { put(corner + y * row_step + x * step, v); };
                        if (n == LANES)
                            transform<Output>([=](int y, int x) DN_LAMBDA { return load(in + (y * IN + x) * point_step); }, set);
                        else
                            transform<Output>([=](int y, int x) DN_LAMBDA { return load(in + (y * IN + x) * point_step, n); }, set);
                    }
            const int top = int((chunk.first_line + line) % tiling.down) * OUT, count = least(OUT, out.h - top);
            const int64_t first = out.pixel(int((chunk.first_line + line) / tiling.down), top, 0);
            for (int row = 0; row < count; ++row) write(&rows[row * row_step], step, out, first + int64_t(row) * out.w, out.w);
            if (sums) sums->add_moments(worker, out, first, int64_t(count) * out.w);
        }
    });
}

// One row of six points, for `depth` input channels of one panel of output channels.
void transform_weights(const float* taps, int64_t tap_step, int row, int depth, float* out, int64_t point_step) {
    const float top = G[row][0], middle = G[row][1], bottom = G[row][2];
    for (int i = 0; i < depth * PANEL; i += LANES) {
        Vec half[3], points[IN];
#pragma GCC unroll 3
        for (int x = 0; x < 3; ++x)
            half[x] = top * load(taps + x * tap_step + i) + middle * load(taps + (3 + x) * tap_step + i) + bottom * load(taps + (6 + x) * tap_step + i);
        Weights::apply(half, points);
#pragma GCC unroll 6
        for (int x = 0; x < IN; ++x) put(out + x * point_step + i, points[x]);
    }
}

// `weights` has a row per (tap, input channel).
void multiply(const Launch& launch, const Points& in, const Packed& weights, int tiles, const Points& out) {
    const Offsets rows = evenly(tiles, PANEL), columns = in.channel_offsets();
    const Panels packed = weights.panels();
    const int64_t blocks = ceil_div(out.channels, BLOCK), shares = least(ceil_div(launch.threads, IN * blocks), ceil_div(tiles, 24));
    constexpr int64_t POINT_STEP = DEPTH * BLOCK + 16;
    balanced(launch, blocks * shares * IN, 1, [&](int, int64_t begin, int64_t end) {
        const Floats block = Floats::unset(IN * POINT_STEP);
        for (int64_t unit = begin; unit < end; ++unit) {
            const int row = int(unit % IN), left = int(unit / IN / shares) * BLOCK, right = least(left + BLOCK, out.channels);
            const int64_t share = unit / IN % shares, first = tiles * share / shares, count = tiles * (share + 1) / shares - first;
            for (int k = 0; k < in.channels; k += DEPTH) {
                const int depth = least(DEPTH, in.channels - k);
                for (int c = left; c < right; c += PANEL)
                    transform_weights(packed.data + c / PANEL * packed.panel_step + k * PANEL, int64_t(in.channels) * PANEL, row, depth,
                                      &block[(c - left) * DEPTH], POINT_STEP);
                for (int x = 0; x < IN; ++x)
                    for (int c = left; c < right; c += PANEL) {
                        const int n = least(PANEL, right - c);
                        gemm(int(count), n, depth, {in.at(row * IN + x, first, 0), rows.data(), &columns[k]},
                             row_major(&block[x * POINT_STEP + (c - left) * DEPTH], PANEL, n), {out.at(row * IN + x, first, c), rows.data()}, k > 0);
                    }
            }
        }
    });
}

// The input's gradient is the same convolution, of dz with the filters turned round (`transposed`).
void convolve(const Launch& launch, const Source& source, const View& weights, bool transposed, const View& out, ChannelSums* sums) {
    const int inputs = source.values.c;
    const int64_t filter_size = 9 * int64_t(weights.c);
    Offsets rows;
    for (int tap = 0; tap < 9; ++tap)
        for (const int32_t channel : evenly(inputs, transposed ? filter_size : 1)) rows.push_back((transposed ? 8 - tap : tap) * weights.c + channel);
    Packed packed(rows.size(), out.c, PANEL);
    packed.fill(launch, weights.at<float>(0), rows, transposed ? 1 : filter_size);

    const Reader reader(source);
    const Tiling tiling(launch, out, inputs + out.c);
    const Points before(tiling, inputs), after(tiling, out.c);
    for (int64_t line = 0; line < tiling.lines; line += tiling.chunk_lines) {
        const Chunk chunk(tiling, line);
        to_points<Input>(launch, reader, tiling, chunk, before);
        multiply(launch, before, packed, chunk.tiles, after);
        from_points(launch, after, tiling, chunk, out, sums);
    }
}

// Each unit of work owns a block of the weights, so nothing is summed across threads.
void add_weight_gradient(const Launch& launch, const Points& x, const Points& dz, int tiles, const View& dweights, bool accumulate) {
    const int width = x.channels > 2 * BLOCK ? BLOCK : BLOCK / 2;
    const int64_t across = ceil_div(x.channels, width), down = round_up(ceil_div(dz.channels, 48), across % 2 ? 2 : 1);
    const int height = int(round_up(ceil_div(dz.channels, down), 6));
    const Offsets filters = dz.channel_offsets(), columns = evenly(tiles, PANEL), rows = evenly(height, width);
    const int64_t point_step = height * width | 16;
    balanced(launch, across * down, 1, [&](int, int64_t begin, int64_t end) {
        const Floats block = Floats::zeros(POINTS * point_step);
        for (int64_t unit = begin; unit < end; ++unit) {
            const int top = int(unit % down) * height, count = least(height, dz.channels - top);
            const int left = int(unit / down) * width, right = least(left + width, x.channels);
            for (int point = 0; point < POINTS && count > 0; ++point)
                for (int c = left; c < right; c += PANEL) {
                    const int n = least(PANEL, right - c);
                    gemm(count, n, tiles, {dz.at(point, 0, 0), &filters[top], columns.data()}, row_major(x.at(point, 0, c), PANEL, n),
                         {&block[point * point_step + c - left], rows.data()}, false);
                }
            for (int filter = 0; filter < count; ++filter)
                each_vector(right - left, [&](int64_t c, int n) DN_LAMBDA {
                    const float* in = &block[filter * width + c];
                    float* out = dweights.at<float>(dweights.pixel(top + filter, 0, 0)) + left + c;
                    const int64_t step = dweights.c;
                    transform<WeightGradient>([=](int y, int x) DN_LAMBDA { return load(in + (y * IN + x) * point_step); },
                                              [=](int y, int x, Vec v) DN_LAMBDA {
                                                  float* tap = out + (y * 3 + x) * step;
                                                  put(tap, accumulate ? v + load(tap, n) : v, n);
                                              });
                });
        }
    });
}

}  // namespace

// With fewer channels or pixels, the transforms cost more than they save.
bool suits(const View& x, const View& weights, const ConvShape& s) {
    return weights.h == 3 && s.stride_x == 1 && s.stride_y == 1 && s.pad == 1 && s.dilation == 1 && s.groups == 1 && weights.c >= 16 &&
           weights.n >= 32 && x.h >= 3 && x.w >= 3;
}

void forward(const Launch& launch, const Source& x, const View& weights, const ConvShape&, const View& z, const Norm& norm) {
    ChannelSums sums(balanced_workers(launch, INT32_MAX), z.c);
    convolve(launch, x, weights, false, z, norm.table ? &sums : nullptr);
    if (norm.table) sums.finish_moments(z, norm);
}

void backward(const Launch& launch, const Source& x, const View& weights, const ConvShape&, const Source& dz, const View& dx, const View& dweights) {
    if (dx) convolve(launch, dz, weights, true, dx, nullptr);
    if (!dweights) return;
    const Reader x_reader(x), dz_reader(dz);
    const Tiling tiling(launch, x.values, weights.c + weights.n);
    const Points inputs(tiling, weights.c), gradients(tiling, weights.n);
    for (int64_t line = 0; line < tiling.lines; line += tiling.chunk_lines) {
        const Chunk chunk(tiling, line);
        to_points<Input>(launch, x_reader, tiling, chunk, inputs);
        to_points<OutputGradient>(launch, dz_reader, tiling, chunk, gradients);
        add_weight_gradient(launch, inputs, gradients, chunk.tiles, dweights, line > 0);
    }
}

}  // namespace dn::DN_TARGET::winograd
