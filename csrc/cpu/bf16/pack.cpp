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

// `Read` gives the line at a pixel and channel, of which so many elements are used.
template <class Read>
class LinePacker : public Packer {
  public:
    LinePacker(const Source& from, Read function) : source(from), read(function) {}

    void announce(int64_t first, int64_t end, Lookahead& lookahead) const override { lookahead.add(source, first, end); }

    void pack(int64_t pixel, int pixel_step, int64_t count, Blocks blocks, bf16* out, int64_t block_step) const override {
        const Read line = read;
        const int first = blocks.first * BLOCK, end = least(source.values.c, first + blocks.count * BLOCK);
        for (int64_t i = 0; i < count; ++i, pixel += pixel_step) {
            bf16* to = out + i * BLOCK;
            int c = first;
            for (; c + BLOCK <= end; c += BLOCK, to += block_step) put_line(to, line(pixel, c, BLOCK));
            if (c < end) put_line(to, line(pixel, c, end - c));
        }
    }

  private:
    Source source;
    Read read;
};

template <class Read>
std::unique_ptr<Packer> line_packer(const Source& source, Read read) {
    return std::make_unique<LinePacker<Read>>(source, read);
}

template <class T>
std::unique_ptr<Packer> plain_packer(const Source& source) {
    const View values = source.values;
    return line_packer(source, [=](int64_t pixel, int c, int used) DN_LAMBDA { return read_line(values.at<T>(pixel) + c, used); });
}

template <class T, class Act>
std::unique_ptr<Packer> activating_packer(const Source& source, Act act) {
    const View values = source.values, gradient = source.gradient;
    const float *gain = source.table.at<float>(GAIN), *shift = source.table.at<float>(SHIFT);
    const float *slope = source.table.at<float>(SLOPE), *offset = source.table.at<float>(OFFSET);
    if (!gradient)
        return line_packer(source, [=](int64_t pixel, int c, int used) DN_LAMBDA {
            const T* z = values.at<T>(pixel) + c;
            return gather_line(used, [=](int i, int n) DN_LAMBDA {
                return act.value(load(z + i, n) * load(gain + c + i, n) + load(shift + c + i, n));
            });
        });
    return line_packer(source, [=](int64_t pixel, int c, int used) DN_LAMBDA {
        const T *zs = values.at<T>(pixel) + c, *dy = gradient.at<T>(pixel) + c;
        return gather_line(used, [=](int i, int n) DN_LAMBDA {
            const Vec z = load(zs + i, n), scale = load(gain + c + i, n);
            const Vec g = act.backward(z * scale + load(shift + c + i, n), load(dy + i, n));
            return scale * g + (load(slope + c + i, n) * z + load(offset + c + i, n));
        });
    });
}

template <class T>
class PatchPacker : public Packer {
  public:
    PatchPacker(const View& input, int side, const ConvShape& conv, const View& output) : x(input), z(output), size(side), shape(conv) {}

    void pack(int64_t pixel, int, int64_t count, Blocks, bf16* out, int64_t) const override {
        const int most_pixels = (ROW / x.c - size) / shape.stride_x + 1;
        for (int64_t i = 0; i < count; i += most_pixels) pack_some(pixel + i, int(least<int64_t>(most_pixels, count - i)), out + i * BLOCK);
    }

  private:
    static constexpr int ROW = 1024, MOST_SIZE = 5, ROW_STEP = ROW + BLOCK;
    View x, z;
    int size;
    ConvShape shape;

    // The pixels lie in one row of z.
    void pack_some(int64_t pixel, int count, bf16* out) const {
        const int image = int(pixel / z.w / z.h), top = int(pixel / z.w % z.h) * shape.stride_y - shape.pad;
        const int left = int(pixel % z.w) * shape.stride_x - shape.pad, columns = (count - 1) * shape.stride_x + size;
        const int first = most(left, 0), inside = (least(left + columns, x.w) - first) * x.c;
        bf16 rows[MOST_SIZE * ROW_STEP];
        for (int row = 0; row < size; ++row) {
            bf16* to = rows + row * ROW_STEP;
            std::memset(to, 0, columns * x.c * sizeof(bf16));
            if (top + row < 0 || top + row >= x.h) continue;
            for (int i = 0; i < inside; i += BLOCK)
                put_line(to + (first - left) * x.c + i, read_line(x.at<T>(x.pixel(image, top + row, first)) + i, inside - i));
        }
        // Each row of a patch is loaded straight into its lanes, from that far before its start.
        const int side = size, span = size * x.c, step = shape.stride_x * x.c;
        const uint32_t lanes = first_of_line(span);
        for (int i = 0; i < count; ++i) {
            Line line{};
            for (int row = 0; row < side; ++row)
                line = _mm512_mask_loadu_epi16(line, lanes << row * span, rows + row * (ROW_STEP - span) + i * step);
            put_line(out + i * BLOCK, line);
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

bool patch_fits_a_line(const Source& x, const View& weights, const ConvShape& shape) {
    return weights.h > 1 && weights.size() / weights.n <= BLOCK && shape.dilation == 1 && !x.table && x.values.stride == x.values.c;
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

void pair_as_left(const bf16* lines, int64_t count, int64_t distance, bf16* out) {
    for (int64_t first = 0; first < count; first += LANES)
        for (int half = 0; half < 2; ++half, out += STEP / 2) {
            Line pairs[LANES];
#pragma GCC unroll 16
            for (int i = 0; i < LANES; ++i)
                pairs[i] = paired(load_line(lines + (first + i) * BLOCK), load_line(lines + (first + i + distance) * BLOCK), half);
            transpose(pairs);
#pragma GCC unroll 16
            for (int i = 0; i < LANES; ++i) put_line(out + i * BLOCK, pairs[i]);
        }
}

Panels::Panels(const Launch& launch, const View& weights, const std::vector<int>& taps, bool transposed)
    : steps(int(taps.size()) * Blocks::all(transposed ? weights.n : weights.c).count),
      values(int64_t(steps) * STEP * Blocks::all(transposed ? weights.c : weights.n).count) {
    const int tap_count = int(taps.size()), filter_blocks = Blocks::all(weights.n).count, channel_blocks = Blocks::all(weights.c).count;
    Launch team = launch;
    if (weights.size() < 1 << 14) team.threads = 1;
    parallel(team, int64_t(filter_blocks) * tap_count, [&](int, int64_t begin, int64_t end) {
        for (int64_t unit = begin; unit < end; ++unit)
            for (int channels = 0; channels < channel_blocks; ++channels) {
                const int filters = int(unit / tap_count), tap = int(unit % tap_count);
                const int64_t outputs = transposed ? channels : filters, inputs = transposed ? filters : channels;
                bf16* out = values.data() + (outputs * steps + inputs * tap_count + tap) * STEP;
                pack_block(weights.at<float>(weights.pixel(filters * BLOCK, 0, taps[tap])) + channels * BLOCK, weights.size() / weights.n,
                           weights.n - filters * BLOCK, weights.c - channels * BLOCK, transposed, out);
            }
    });
}

}  // namespace dn::DN_TARGET::blocked
