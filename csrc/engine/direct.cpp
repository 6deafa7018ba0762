// Dense and grouped convolution of any shape, NHWC, as one matrix product for each group.
// A 1x1 layer reads x where it lies. Any other first copies a band of rows into scratch, with its
// padding, and then addresses each window in that band, so there is no im2col. In bf16 that copy rounds
// the pixels, and a 1x1 layer makes one too.
#include <algorithm>

#include "engine/product.h"

namespace dn::DN_TARGET::engine {
namespace {

class Direct : public PackedConv {
  public:
    Direct(const Launch& launch, const FoldedConv& conv)
        : PackedConv(conv),
          packing(HAS_PAIRS && conv.in_bf16 && shape.groups == 1 && channels % 2 == 0 ? 2 : 1),
          pixel_floats(channels / packing),
          depth(size * size * conv.weights.c / packing),
          weights(shape.groups, depth, filters / shape.groups, packing > 1),
          is_pointwise(size == 1 && shape.pad == 0 && shape.stride_y == 1 && shape.stride_x == 1),
          unit(is_pointwise ? 1 : width),
          units(int64_t(height) * width / unit) {
        pack(launch, conv);
        // Weights that overflow the cache are read again for each chunk, so they get longer chunks.
        const int64_t pixels = has_large_weights() ? most(192, (1 << 16) / channels) : 96;
        chunk_units = least(ceil_div(pixels, unit), units);
        if (!is_pointwise) lay_out_band();
        if (is_pointwise && packing > 1) band_floats = round_up(chunk_units * pixel_floats, 16);
    }

    int64_t scratch_floats(int threads) const override { return threads * band_floats; }

    void run(const Launch& launch, const ConvViews& views, Scratch scratch, const Wanted* wanted) const override {
        const View& x = views.x;
        const Target target = Target::of(views, activation);
        const std::vector<int32_t> own_rows = is_pointwise ? multiples(chunk_units, packing > 1 ? pixel_floats : x.stride) : std::vector<int32_t>();
        std::vector<const float*> starts(views.coarse ? launch.threads * chunk_units : 0);
        const int teams = team_count(launch.threads, x, views.y), members = launch.threads / teams;
        share_out(launch, launch.threads, [&](int worker, int64_t, int64_t) {
            const int team = worker / members, member = worker % members;
            const int64_t first = units * member / members, last = units * (member + 1) / members;
            if (first == last) return;
            const int64_t length = is_pointwise && !has_large_weights() ? chunk_units : ceil_div(last - first, ceil_div(last - first, chunk_units));
            float* band = scratch.floats + worker * band_floats;
            for (int64_t at = first; at < last; at += length) {
                const int count = int(least(length, last - at));
                if (wanted && !wanted->has_rows(int(at * unit / width), int(((at + count) * unit - 1) / width))) continue;
                Patches a = is_pointwise ? Patches{x.at<float>(at), own_rows.data(), runs.data(), 1, depth} : fill_band(x, int(at), count, band);
                if (is_pointwise && packing > 1) a.data = copy_pixels(a.data, x.stride, count, band);
                if (views.coarse) a.starts = find_starts(views.coarse, at, count, &starts[worker * chunk_units]);
                multiply(a, count * unit, panels() * team / teams, panels() * (team + 1) / teams, target.from(at * unit, 0));
            }
        });
    }

  private:
    int64_t panels() const { return int64_t(shape.groups) * weights.panels(); }
    bool has_large_weights() const { return weights.floats() > 1 << 16; }

    // Teams share out the weights, and a team's members the pixels. This gives the count with which a
    // thread fetches least from other caches. In one team, its pixels are those it had in the last layer.
    int team_count(int threads, const View& x, const View& y) const {
        const auto fetched = [&](int teams) { return weights.floats() / teams + (teams > 1 ? (x.size() * teams + 2 * y.size()) / threads : 0); };
        int best = 1;
        for (int teams = 2; teams <= threads; ++teams)
            if (threads % teams == 0 && panels() % teams == 0 && fetched(teams) < fetched(best)) best = teams;
        return best;
    }

    void pack(const Launch& launch, const FoldedConv& conv) {
        const int per_group = filters / shape.groups, inputs = conv.weights.c;
        parallel(launch, ceil_div(filters, LANES), [&](int, int64_t begin, int64_t end) {
            for (int filter = int(begin * LANES); filter < least<int64_t>(end * LANES, filters); ++filter) {
                const auto column = weights.column(filter / per_group, filter % per_group);
                weights.bias(filter / per_group, filter % per_group) = conv.biases[filter];
                float* to = column.data;
                for (int tap = 0; tap < size * size; ++tap)
                    for (int c = 0; c < inputs; c += packing, to += column.step) {
                        *to = conv.weight(filter, tap, c);
                        if (packing > 1) put_pairs(to, Vec{*to, conv.weight(filter, tap, c + 1)}, 2);
                    }
            }
        });
    }

    int reach() const { return (size - 1) * shape.dilation + 1; }
    int band_rows(int64_t output_rows) const { return int(output_rows - 1) * shape.stride_y + reach(); }

    void lay_out_band() {
        row_floats = int64_t(input_width + 2 * shape.pad) * pixel_floats;
        band_floats = round_up(band_rows(chunk_units) * row_floats, 16);
        const auto lines = multiples(band_rows(chunk_units), row_floats), columns = multiples(input_width + 2 * shape.pad, pixel_floats);
        for (int i = 0; i < chunk_units * width; ++i) rows.push_back(lines[i / width * shape.stride_y] + columns[i % width * shape.stride_x]);
        // Without groups or dilation, a row of the window is one run.
        const int taps_per_run = shape.groups == 1 && shape.dilation == 1 ? size : 1;
        runs.clear();
        for (int tap = 0; tap < size * size; tap += taps_per_run) runs.push_back(lines[tap / size * shape.dilation] + columns[tap % size * shape.dilation]);
    }

    const float* copy_pixels(const float* in, int64_t stride, int count, float* out) const {
        const int64_t runs_made = stride == channels ? 1 : count, length = int64_t(count) * channels / runs_made, step = length / packing;
        float* to = out;
        for (int64_t run = 0; run < runs_made; ++run, to += step, in += stride) {
            if (packing > 1)
                each_vector(length, [=](int64_t c, int n) DN_LAMBDA { put_pairs(to + c / 2, load(in + c, n), n); });
            else
                each_vector(length, [=](int64_t c, int n) DN_LAMBDA { put(to + c, load(in + c, n), n); });
        }
        return out;
    }

    Patches fill_band(const View& x, int top, int count, float* band) const {
        const int64_t border = int64_t(shape.pad) * pixel_floats, inner = int64_t(x.w) * pixel_floats;
        for (int i = 0; i < band_rows(count); ++i) {
            float* out = band + i * row_floats;
            const int row = top * shape.stride_y - shape.pad + i;
            if (row < 0 || row >= x.h) {
                std::fill_n(out, row_floats, 0.f);
                continue;
            }
            std::fill_n(out, border, 0.f);
            copy_pixels(x.at<float>(x.pixel(0, row, 0)), x.stride, x.w, out + border);
            std::fill_n(out + border + inner, border, 0.f);
        }
        return {band, rows.data(), runs.data(), int(runs.size()), depth / int(runs.size())};
    }

    // The pixel of `coarse` that each of `count` pixels lies in.
    const float* const* find_starts(const View& coarse, int64_t first, int count, const float** starts) const {
        const int scale = width / coarse.w;
        for (int i = 0; i < count; ++i) starts[i] = coarse.at<float>(coarse.pixel(0, int(first + i) / width / scale, int(first + i) % width / scale));
        return starts;
    }

    // Panels are counted through all the groups.
    void multiply(const Patches& a, int count, int64_t first_panel, int64_t last_panel, const Target& c) const {
        for (int i = int(first_panel); i < last_panel; ++i) {
            const int group = i / weights.panels();
            Patches own = a;
            own.data += group * (channels / shape.groups);
            weights.multiply(own, count, group, i % weights.panels(), c.from(0, group * (filters / shape.groups)));
        }
    }

    const int packing;  // numbers to a float, in the band and the weights
    const int pixel_floats, depth;
    PackedMatrices weights;
    const bool is_pointwise;
    const int unit;  // of work, in pixels: one, or a row
    const int64_t units;
    int64_t chunk_units = 0, row_floats = 0, band_floats = 0;
    std::vector<int32_t> rows, runs = {0};
};

}  // namespace

std::unique_ptr<PackedConv> pack_direct(const Launch& launch, const FoldedConv& conv) { return std::make_unique<Direct>(launch, conv); }

}  // namespace dn::DN_TARGET::engine
