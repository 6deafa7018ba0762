#include "cpu/bf16/pack.h"

#include "cpu/activations.h"

namespace dn::DN_TARGET::blocked {
namespace {

// Rounds the two vectors that get(offset, lanes) gives for a line of `used` elements.
template <class Get>
DN_INLINE Line gather_line(int used, Get get) {
    if (used >= BLOCK) return rounded(get(0, LANES), get(LANES, LANES));
    const Line line = rounded(get(0, least(used, LANES)), used > LANES ? get(LANES, used - LANES) : Vec{});
    return _mm512_maskz_mov_epi16(first_of_line(used), line);
}

template <class T>
DN_INLINE Line read_line(const T* p, int used) {
    if constexpr (std::is_same_v<T, bf16>)
        return _mm512_maskz_loadu_epi16(first_of_line(used), p);
    else
        return gather_line(used, [=](int i, int n) DN_LAMBDA { return load(p + i, n); });
}

// columns(c, n) gives a function from a pixel to its n channels from c, with their table in registers.
template <class T, class Columns>
class LinePacker : public Packer {
  public:
    LinePacker(const Source& from, Columns function) : source(from), columns(function) {}

    void announce(int64_t first, int64_t end, Lookahead& lookahead) const override { lookahead.add(source, first, end); }

    void pack(int64_t pixel, int pixel_step, int64_t count, Blocks blocks, bf16* out, int64_t block_step) const override {
        for (int64_t done = 0; done < count; done += RUN) {
            const int64_t first = pixel + done * pixel_step, length = least(RUN, count - done);
            for (int block = 0; block < blocks.count; ++block) {
                const int c = (blocks.first + block) * BLOCK, used = used_of(source.values.c, blocks.first + block);
                bf16* to = out + done * BLOCK + block * block_step;
                if (used == BLOCK)
                    pack_run<true>(first, pixel_step, length, c, BLOCK, to);
                else if (used > LANES)
                    pack_run<true>(first, pixel_step, length, c, used, to);
                else
                    pack_run<false>(first, pixel_step, length, c, used, to);
            }
        }
    }

  private:
    static constexpr int64_t RUN = 16;  // pixels: the blocks take turns, so that memory is read in order
    Source source;
    Columns columns;

    template <bool BOTH_HALVES>
    DN_INLINE void pack_run(int64_t pixel, int64_t step, int64_t count, int c, int used, bf16* out) const {
        const auto low = columns(c, BOTH_HALVES ? LANES : used), high = columns(c + LANES, BOTH_HALVES ? used - LANES : 0);
        const View values = source.values, gradient = source.gradient;
#pragma GCC unroll 2
        for (int64_t i = 0; i < count; ++i, pixel += step) {
            __builtin_prefetch(values.at<T>(pixel + RUN * step) + c);
            if (gradient) __builtin_prefetch(gradient.at<T>(pixel + RUN * step) + c);
            const Line line = rounded(low(pixel), BOTH_HALVES ? high(pixel) : Vec{});
            put_line(out + i * BLOCK, used == BLOCK ? line : _mm512_maskz_mov_epi16(first_of_line(used), line));
        }
    }
};

template <class T, class Columns>
std::unique_ptr<Packer> line_packer(const Source& source, Columns columns) {
    return std::make_unique<LinePacker<T, Columns>>(source, columns);
}

template <class T>
std::unique_ptr<Packer> plain_packer(const Source& source) {
    const View values = source.values;
    return line_packer<T>(source, [=](int c, int n) DN_LAMBDA { return [=](int64_t pixel) DN_LAMBDA { return load(values.at<T>(pixel) + c, n); }; });
}

template <class T, class Act>
std::unique_ptr<Packer> activating_packer(const Source& source, Act act) {
    const View values = source.values, gradient = source.gradient, table = source.table;
    if (!gradient)
        return line_packer<T>(source, [=](int c, int n) DN_LAMBDA {
            const Vec gain = load(table.at<float>(GAIN) + c, n), shift = load(table.at<float>(SHIFT) + c, n);
            return [=](int64_t pixel) DN_LAMBDA { return act.value(load(values.at<T>(pixel) + c, n) * gain + shift); };
        });
    return line_packer<T>(source, [=](int c, int n) DN_LAMBDA {
        const Vec gain = load(table.at<float>(GAIN) + c, n), shift = load(table.at<float>(SHIFT) + c, n);
        const Vec slope = load(table.at<float>(SLOPE) + c, n), offset = load(table.at<float>(OFFSET) + c, n);
        return [=](int64_t pixel) DN_LAMBDA {
            const Vec z = load(values.at<T>(pixel) + c, n);
            return gain * act.backward(z * gain + shift, load(gradient.at<T>(pixel) + c, n)) + (slope * z + offset);
        };
    });
}

constexpr int MOST_PATCH_SIZE = 7, MOST_PATCH_CHANNELS = 8;

template <class T>
class PatchPacker : public Packer {
  public:
    PatchPacker(const View& input, int side, const ConvShape& conv, const View& output) : x(input), z(output), size(side), shape(conv) {}

    void pack(int64_t pixel, int, int64_t count, Blocks blocks, bf16* out, int64_t block_step) const override {
        const int most_pixels = (ROW / x.c - size) / shape.stride_x + 1;
        for (int64_t i = 0; i < count; i += most_pixels)
            pack_some(pixel + i, int(least<int64_t>(most_pixels, count - i)), blocks, out + i * BLOCK, block_step);
    }

  private:
    static constexpr int ROW = 1024, ROW_STEP = ROW + BLOCK;
    View x, z;
    int size;
    ConvShape shape;

    // The pixels lie in one row of z.
    void pack_some(int64_t pixel, int count, Blocks blocks, bf16* out, int64_t block_step) const {
        const int image = int(pixel / z.w / z.h), top = int(pixel / z.w % z.h) * shape.stride_y - shape.pad;
        const int left = int(pixel % z.w) * shape.stride_x - shape.pad, columns = (count - 1) * shape.stride_x + size;
        const int first = most(left, 0), inside = (least(left + columns, x.w) - first) * x.c;
        bf16 rows[MOST_PATCH_SIZE * ROW_STEP];
        for (int row = 0; row < size; ++row) {
            bf16* to = rows + row * ROW_STEP;
            std::memset(to, 0, columns * x.c * sizeof(bf16));
            if (top + row < 0 || top + row >= x.h) continue;
            for (int i = 0; i < inside; i += BLOCK)
                put_line(to + (first - left) * x.c + i, read_line(x.at<T>(x.pixel(image, top + row, first)) + i, inside - i));
        }
        // Each row of a patch is loaded straight into its lanes, from that far before its start.
        const int span = size * x.c, step = shape.stride_x * x.c;
        for (int block = 0; block < blocks.count; ++block, out += block_step) {
            const int start = (blocks.first + block) * BLOCK, first_row = start / span;
            const int row_count = least(size, int(ceil_div(start + BLOCK, span))) - first_row;
            const bf16* from[MOST_PATCH_SIZE];
            uint32_t lanes[MOST_PATCH_SIZE];
            for (int i = 0; i < row_count; ++i) {
                const int lane = (first_row + i) * span - start;
                from[i] = rows + (first_row + i) * ROW_STEP - lane;
                lanes[i] = first_of_line(lane + span) & ~first_of_line(lane);
            }
            for (int p = 0; p < count; ++p) {
                Line line{};
                for (int i = 0; i < row_count; ++i) line = _mm512_mask_loadu_epi16(line, lanes[i], from[i] + p * step);
                put_line(out + p * BLOCK, line);
            }
        }
    }
};

// Writes 16 lines as half of the columns of a right operand: line i becomes column i.
DN_INLINE void put_columns(Line (&lines)[LANES], bf16* out) {
    transpose(lines);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; ++i) put_line(out + 2 * i * BLOCK, lines[i]);
}

}  // namespace

void pack_block(const float* corner, int64_t filter_size, int filters, int used, bool transposed, bf16* out) {
    const auto row = [=](int i) DN_LAMBDA { return i < filters ? read_line(corner + i * filter_size, used) : Line{}; };
    if (transposed) {
        for (int i = 0; i < BLOCK; i += 2) {
            const Line even = row(i), odd = row(i + 1);
            put_line(out + i * BLOCK, paired(even, odd, 0));
            put_line(out + (i + 1) * BLOCK, paired(even, odd, 1));
        }
        return;
    }
    for (int half = 0; half < 2; ++half) {
        Line lines[LANES];
        for (int i = 0; i < LANES; ++i) lines[i] = row(half * LANES + i);
        put_columns(lines, out + half * BLOCK);
    }
}

std::unique_ptr<Packer> source_packer(const Source& source) {
    if (source.values.dtype == Dtype::u8) return plain_packer<uint8_t>(source);
    std::unique_ptr<Packer> packer;
    with_real(source.values, [&](auto type) {
        using T = decltype(type);
        packer = source.table ? with_vector_activation<T>(source.activation, [&](auto act) { return activating_packer<T>(source, act); })
                              : plain_packer<T>(source);
    });
    return packer;
}

bool takes_patches(const Source& x, const View& weights, const ConvShape& shape) {
    const bool is_small = weights.h <= MOST_PATCH_SIZE && weights.c <= MOST_PATCH_CHANNELS;
    return weights.h > 1 && is_small && shape.dilation == 1 && !x.table && x.values.stride == x.values.c;
}

std::unique_ptr<Packer> patch_packer(const View& x, int size, const ConvShape& shape, const View& z) {
    if (x.dtype == Dtype::u8) return std::make_unique<PatchPacker<uint8_t>>(x, size, shape, z);
    if (x.dtype == Dtype::bf16) return std::make_unique<PatchPacker<bf16>>(x, size, shape, z);
    return std::make_unique<PatchPacker<float>>(x, size, shape, z);
}

void Strip::load(const Grid& grid, const Plane& plane, int plane_index, const Packer& packer, int64_t first, int64_t count) const {
    bf16* out = data() + offset(plane_index, 0, -margin);
    grid.each_run(
        plane, first - margin, count + margins,
        [&](int64_t i, int64_t pixel, int64_t length) { packer.pack(pixel, plane.step_x, length, blocks, out + i * BLOCK, block_step); },
        [&](int64_t i, int64_t length) {
            for (int block = 0; block < blocks.count; ++block) std::memset(out + block * block_step + i * BLOCK, 0, length * sizeof(Line));
        });
}

void Strip::announce(const Grid& grid, const Plane& plane, const Packer& packer, int64_t first, int64_t count, Lookahead& lookahead) const {
    const int64_t start = first + margins - margin;
    if (count > 0) packer.announce(grid.pixel_near(plane, start), grid.pixel_near(plane, start + count), lookahead);
}

void pair_as_right(const bf16* lines, int64_t count, int64_t distance, bf16* out) {
    for (int64_t i = 0; i < count; ++i) {
        const Line near = load_line(lines + i * BLOCK), far = load_line(lines + (i + distance) * BLOCK);
        put_line(out + 2 * i * BLOCK, paired(near, far, 0));
        put_line(out + (2 * i + 1) * BLOCK, paired(near, far, 1));
    }
}

void pair_as_left(const bf16* lines, int64_t count, int64_t distance, int used, bf16* out) {
    for (int64_t first = 0; first < count; first += LANES, out += STEP)
        for (int half = 0; half * LANES < used; ++half) {
            Line pairs[LANES];
#pragma GCC unroll 16
            for (int i = 0; i < LANES; ++i)
                pairs[i] = paired(load_line(lines + (first + i) * BLOCK), load_line(lines + (first + i + distance) * BLOCK), half);
            transpose(pairs);
#pragma GCC unroll 16
            for (int i = 0; i < LANES; ++i) put_line(out + (half * LANES + i) * BLOCK, pairs[i]);
        }
}

Panels::Panels(const Launch& launch, const View& weights, const std::vector<int>& taps, bool transposed)
    : inputs(transposed ? weights.n : weights.c), outputs(transposed ? weights.c : weights.n), tap_count(int(taps.size())),
      steps(tap_count * Blocks::all(inputs).count), values(int64_t(steps) * STEP * Blocks::all(outputs).count) {
    const int filter_blocks = Blocks::all(weights.n).count, channel_blocks = Blocks::all(weights.c).count;
    Launch team = launch;
    if (weights.size() < 1 << 14) team.threads = 1;
    parallel(team, int64_t(filter_blocks) * tap_count, [&](int, int64_t begin, int64_t end) {
        for (int64_t unit = begin; unit < end; ++unit)
            for (int channels = 0; channels < channel_blocks; ++channels) {
                const int filters = int(unit / tap_count), tap = int(unit % tap_count);
                const int64_t output = transposed ? channels : filters, input = transposed ? filters : channels;
                bf16* out = values.data() + (output * steps + input * tap_count + tap) * STEP;
                pack_block(weights.at<float>(weights.pixel(filters * BLOCK, 0, taps[tap])) + channels * BLOCK, weights.size() / weights.n,
                           weights.n - filters * BLOCK, weights.c - channels * BLOCK, transposed, out);
            }
    });
}

}  // namespace dn::DN_TARGET::blocked
