// Convolution of any size, stride, dilation and groups, NHWC, a strip of rows at a time.
// A strip's input is normalised and activated on its way into scratch, and its output's statistics
// are taken before it leaves the cache. So forward reads x and writes z, and backward reads x, z
// and dy and writes dx, each once apart from the rows that neighbouring strips share.
#include <numeric>
#include <utility>

#include "cpu/filter.h"
#include "cpu/norm.h"
#include "cpu/pointwise.h"
#include "cpu/winograd.h"

namespace dn::DN_TARGET {
namespace {

constexpr int64_t STRIP_FLOATS = 24 * 1024;  // input and output of a strip: the next one's share the second-level cache
constexpr int64_t GRAIN = 4;                 // strips that pay for a worker's scratch
constexpr int64_t SUM_FLOATS = 1 << 19;      // of all workers' weight gradients, if there are more workers than threads

struct Geometry {
    View x, z;
    ConvShape shape;
    int size, reach;  // taps per side, and the distance from the first to the last
    bool depthwise;

    Geometry(const View& input, const View& weights, const ConvShape& conv, const View& output)
        : x(input), z(output), shape(conv), size(weights.h), reach((size - 1) * conv.dilation),
          depthwise(conv.groups > 1 && conv.groups == input.c && conv.groups == output.c) {}

    WindowShape input_window() const { return {-shape.pad, (z.w - 1) * shape.stride_x + reach + 1, x.c}; }
    int input_top(int row) const { return row * shape.stride_y - shape.pad; }
    int input_rows(int rows) const { return (rows - 1) * shape.stride_y + reach + 1; }

    // How many pixels of a thin depthwise layer can share a vector, in rows of this many.
    int together(int columns, int64_t out_stride) const {
        if (!depthwise || shape.stride_x > 1 || out_stride != x.c) return 1;
        return x.c < 2 * LANES ? std::gcd(columns, LANES / std::gcd(x.c, LANES)) : 1;
    }

    Taps input_taps() const {
        const WindowShape window = input_window();
        Taps taps;
        for (int tap = 0; tap < size * size; ++tap) {
            taps.offsets.push_back(int32_t(window.offset(tap / size * shape.dilation, window.left + tap % size * shape.dilation)));
            taps.indices.push_back(tap);
        }
        return taps;
    }

    std::unique_ptr<Filter> filter(const Launch& launch, const View& weights, const Taps& taps, bool transposed) const {
        return depthwise ? depthwise_filter(weights, taps) : dense_filter(launch, weights, shape.groups, taps, transposed);
    }
};

// The rows of each image, cut into strips.
struct Strips {
    int height, rows, per_image;
    int64_t count;

    Strips(const Launch& launch, const Geometry& g, int image_rows) : height(image_rows) {
        const int64_t row_floats = int64_t(g.x.w) * g.x.c * g.shape.stride_y + int64_t(g.z.w) * g.z.c;
        // Wide layers need enough pixels per strip to pay for streaming their weights.
        const int64_t fitting = most(STRIP_FLOATS / row_floats, most<int64_t>(ceil_div(96, g.z.w), 2 * g.reach));
        int64_t wanted = ceil_div(height, fitting);
        while (wanted < height && g.z.n * wanted < 8 * launch.threads && g.z.n * wanted % launch.threads) ++wanted;
        rows = int(ceil_div(height, wanted));
        per_image = int(ceil_div(height, rows));
        count = int64_t(g.z.n) * per_image;
    }
    int image(int64_t strip) const { return int(strip / per_image); }
    int top(int64_t strip) const { return int(strip % per_image) * rows; }
};

// The offsets of a grid of pixels, row by row.
Offsets grid(int rows, int64_t row_step, int columns, int64_t column_step, int64_t start = 0) {
    Offsets offsets;
    offsets.reserve(int64_t(rows) * columns);
    const Offsets across = evenly(columns, column_step);
    for (const int32_t row : evenly(rows, row_step))
        for (const int32_t column : across) offsets.push_back(int32_t(start + row + column));
    return offsets;
}

// Only where pixels are narrower than a vector, since the product pays for the diagonal's zeros.
int folded_pixels(const View& weights) { return least(LANES / least(weights.c, weights.n), 2 * LANES / most(weights.c, weights.n)); }

// One tall image, one pixel wide, has the best strips.
View as_column(View view) {
    view.h = int(view.pixels());
    view.n = view.w = 1;
    return view;
}

Source as_column(const Source& source) { return {as_column(source.values), source.table, source.activation, as_column(source.gradient)}; }

void forward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const View& z, const View& unfolded,
             const Norm& norm) {
    const Geometry g(x.values, weights, shape, z);
    const Strips strips(launch, g, z.h);
    const WindowShape layout = g.input_window();
    const Offsets bases = grid(strips.rows, shape.stride_y * layout.row_floats(), z.w, shape.stride_x * layout.stride);
    const Offsets outputs = evenly(bases.size(), Writer::stride_for(z));
    Taps taps = g.input_taps();
    taps.together = g.together(z.w, Writer::stride_for(z));
    const auto filter = g.filter(launch, weights, taps, false);
    const Reader reader(x);
    const int workers = balanced_workers(launch, strips.count, GRAIN);
    ChannelSums sums(workers, unfolded.c);
    in_shares(launch, workers, strips.count, [&](int worker, int64_t begin, int64_t end) {
        Window window(reader, layout, g.input_rows(strips.rows));
        const Writer writer(z, bases.size());
        for (int64_t strip = begin; strip < end; ++strip) {
            const int image = strips.image(strip), top = strips.top(strip), rows = least(strips.rows, z.h - top);
            const int64_t first = z.pixel(image, top, 0);
            const float* in = window.load(image, g.input_top(top), g.input_rows(rows));
            Lookahead lookahead;
            if (strip + 1 < end) window.announce(strips.image(strip + 1), g.input_top(strips.top(strip + 1)), g.input_rows(strips.rows), lookahead);
            filter->apply(rows * z.w, in, bases.data(), {writer.begin(first), outputs.data()}, lookahead);
            const View stored = writer.commit(first, rows * z.w);
            if (norm.table) sums.add_moments(worker, stored);
        }
    });
    if (norm.table) sums.finish_moments(unfolded, norm);
}

// The part of dz that a strip needs: its own rows, and those that reach its rows of dx.
struct GradientWindow {
    int above, below;
    WindowShape layout;

    static GradientWindow around(const Geometry& g) {
        const ConvShape& s = g.shape;
        const int together = g.together(g.z.w, g.z.c);  // a vector holds pixels or padding, never both
        const int left = -int(round_up(most(0, floor_div(g.reach - s.pad, s.stride_x)), together));
        const int right = int(round_up(most(g.z.w - 1, (g.x.w - 1 + s.pad) / s.stride_x) + 1, together)) - 1;
        return {most(0, floor_div(g.reach - s.pad, s.stride_y)), (s.stride_y - 1 + s.pad) / s.stride_y, {left, right - left + 1, g.z.c}};
    }
};

// Input pixels at the same place within a stride are reached by the same taps, so the input's
// gradient is one ordinary convolution of dz for each such phase, with no multiplying by zeros.
struct Phase {
    int row, columns;
    Offsets bases, outputs;
    std::unique_ptr<Filter> filter;
};

std::vector<Phase> phases_of(const Launch& launch, const Geometry& g, const View& weights, const GradientWindow& window, int rows,
                             int64_t dx_stride) {
    const ConvShape& s = g.shape;
    std::vector<Phase> phases;
    for (int row = 0; row < s.stride_y; ++row)
        for (int column = 0; column < least(s.stride_x, g.x.w); ++column) {
            Taps taps;
            for (int tap = 0; tap < g.size * g.size; ++tap) {
                const int down = row + s.pad - tap / g.size * s.dilation, across = column + s.pad - tap % g.size * s.dilation;
                if (down % s.stride_y || across % s.stride_x) continue;
                taps.offsets.push_back(int32_t(window.layout.offset(window.above + down / s.stride_y, across / s.stride_x)));
                taps.indices.push_back(tap);
            }
            const int columns = int(ceil_div(g.x.w - column, s.stride_x));
            taps.together = g.together(columns, dx_stride);
            phases.push_back({row, columns, grid(rows, window.layout.row_floats(), columns, window.layout.stride),
                              grid(rows, s.stride_y * g.x.w * dx_stride, columns, s.stride_x * dx_stride, (row * g.x.w + column) * dx_stride),
                              g.filter(launch, weights, taps, true)});
        }
    return phases;
}

// The input that each pixel of the gradient's window came from. Its padding is zero, so any input will do there.
Offsets input_bases(const Geometry& g, const WindowShape& gradient, int rows) {
    const WindowShape input = g.input_window();
    Offsets bases;
    bases.reserve(int64_t(rows) * gradient.columns);
    for (const int32_t row : evenly(rows, g.shape.stride_y * input.row_floats()))
        for (int column = gradient.left; column < gradient.left + gradient.columns; ++column)
            bases.push_back(row + (column >= 0 && column < g.z.w ? column : 0) * g.shape.stride_x * input.stride);
    return bases;
}

void backward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const Source& dz, const View& dx,
              const View& dweights) {
    const Geometry g(x.values, weights, shape, dz.values);
    const Strips strips(launch, g, most(g.z.h, int(ceil_div(g.x.h, shape.stride_y))));
    const GradientWindow around = dx ? GradientWindow::around(g) : GradientWindow{0, 0, {0, g.z.w, g.z.c}};
    const auto phases = dx ? phases_of(launch, g, weights, around, strips.rows, Writer::stride_for(dx)) : std::vector<Phase>();
    const Offsets bases = input_bases(g, around.layout, strips.rows);
    Taps taps = g.input_taps();
    taps.together = g.together(g.z.w, g.z.c);
    const Reader x_reader(x), dz_reader(dz);
    std::vector<std::unique_ptr<FilterGradient>> sums(
        balanced_workers(launch, strips.count, most(GRAIN, strips.count * weights.size() / SUM_FLOATS)));

    in_shares(launch, int(sums.size()), strips.count, [&](int worker, int64_t begin, int64_t end) {
        Window dz_window(dz_reader, around.layout, around.above + strips.rows + around.below);
        Window x_window(x_reader, g.input_window(), dweights ? g.input_rows(strips.rows) : 0);
        const Writer writer(dx, int64_t(strips.rows) * shape.stride_y * g.x.w);
        if (dweights) sums[worker] = g.depthwise ? depthwise_gradient(weights, taps) : dense_gradient(weights, shape.groups, taps);
        for (int64_t strip = begin; strip < end; ++strip) {
            const int image = strips.image(strip), top = strips.top(strip), rows = least(strips.rows, strips.height - top);
            const float* gradient = dz_window.load(image, top - around.above, around.above + rows + around.below);

            // The weights' gradient fetches the next strip's x, and the input's gradient its dz.
            Lookahead next_x, next_dz;
            if (strip + 1 < end) {
                const int next_image = strips.image(strip + 1), next_top = strips.top(strip + 1);
                x_window.announce(next_image, g.input_top(next_top), g.input_rows(strips.rows), next_x);
                dz_window.announce(next_image, next_top, strips.rows + around.below, dx ? next_dz : next_x);
            }

            const int dz_rows = least(rows, g.z.h - top);
            if (dweights && dz_rows > 0)
                sums[worker]->add(dz_rows * around.layout.columns, x_window.load(image, g.input_top(top), g.input_rows(dz_rows)),
                                  bases.data(), gradient + around.above * around.layout.row_floats(), around.layout.stride, next_x);

            const int dx_top = top * shape.stride_y, dx_rows = least(rows * shape.stride_y, g.x.h - dx_top);
            if (!dx || dx_rows <= 0) continue;
            const int64_t first = dx.pixel(image, dx_top, 0);
            for (const Phase& phase : phases)
                phase.filter->apply(int(ceil_div(dx_rows - phase.row, shape.stride_y)) * phase.columns, gradient, phase.bases.data(),
                                    {writer.begin(first), phase.outputs.data()}, std::exchange(next_dz, {}));
            writer.commit(first, int64_t(dx_rows) * dx.w);
        }
    });

    if (!dweights) return;
    const int64_t share = ceil_div(8192, weights.size() / weights.n);
    parallel(launch, ceil_div(weights.n, share), [&](int, int64_t begin, int64_t end) {
        for (size_t worker = 0; worker < sums.size(); ++worker)
            sums[worker]->unpack(int(begin * share), int(least<int64_t>(end * share, weights.n)), dweights.at<float>(0), worker > 0);
    });
}

}  // namespace

void conv_forward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const View& z, const Norm& norm) {
    if (winograd::suits(x.values, weights, shape)) return winograd::forward(launch, x, weights, shape, z, norm);
    if (!is_pointwise(x.values, weights, shape)) return forward(launch, x, weights, shape, z, z, norm);
    Fold fold(weights, shape.groups == 1 ? folded_pixels(weights) : 1, {x.values, z});
    forward(launch, as_column(fold(x)), fold.weights, shape, as_column(fold(z)), z, norm);
}

void conv_backward(const Launch& launch, const Source& x, const View& weights, const ConvShape& shape, const Source& dz,
                   const View& dx, const View& dweights) {
    if (winograd::suits(x.values, weights, shape)) return winograd::backward(launch, x, weights, shape, dz, dx, dweights);
    if (!is_pointwise(x.values, weights, shape)) return backward(launch, x, weights, shape, dz, dx, dweights);
    Fold fold(weights, shape.groups == 1 ? folded_pixels(weights) : 1, {x.values, dz.values, dz.gradient, dx});
    const View gradient = fold.gradient_for(dweights);
    backward(launch, as_column(fold(x)), fold.weights, shape, as_column(fold(dz)), as_column(fold(dx)), gradient);
    fold.unfold(gradient, dweights);
}

}  // namespace dn::DN_TARGET
