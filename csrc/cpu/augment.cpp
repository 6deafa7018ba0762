// out = recolour(resample(image)) for each patch (math/augment.h), in bytes, NHWC. For each line of a
// patch, two rows of the image are mixed into a strip, and the line's pixels are mixed from the strip.
// Strip and line stay in the first cache, so the crop is read once and the output written once.
#include "math/augment.h"

#include <stdexcept>
#include <vector>

#include "cpu/parallel.h"
#include "cpu/pixel_vectors.h"

namespace dn::DN_TARGET {
namespace {

constexpr int CACHE_LINE = 64;
constexpr int LINES_AHEAD = 2;  // whose rows are being fetched
constexpr int TURNED_LINES = 16;  // are written together, so that a turned patch writes runs of pixels

void mix_rows(const uint8_t* upper, const uint8_t* lower, int weight, int count, uint8_t* out) {
    if (count < VECTOR_BYTES) {
        for (int i = 0; i < count; ++i) out[i] = uint8_t(mix<unsigned>(upper[i], lower[i], weight));
        return;
    }
    const Words weights = Words{} + packed_weight(weight);
    const auto one_vector = [=](int i) DN_LAMBDA {
        const Bits mixed = mix_bytes(load_bytes(upper + i), load_bytes(lower + i), weights);
        std::memcpy(out + i, &mixed, sizeof mixed);
    };
    for (int i = 0; i < count - VECTOR_BYTES; i += VECTOR_BYTES) one_vector(i);
    one_vector(count - VECTOR_BYTES);
}

template <int C>
DN_INLINE Bits recolour_pixels(const Recolouring<Vec>& recolour, Bits pixels) {
    const auto channel = [=](int c) DN_LAMBDA { return __builtin_convertvector(channel_of(pixels, c), Vec); };
    // Adding 1.5 * 2^23 leaves the nearest whole number in the low 16 bits. The top byte is never stored.
    const auto byte = [](Vec value) DN_LAMBDA { return Bits(value + 12582912.f); };
    if constexpr (C == 1) {
        return byte(recolour.expose(channel(0)));
    } else {
        Vec red = channel(0), green = channel(1), blue = channel(2);
        recolour(red, green, blue);
        return (byte(red) & 255) | byte(green) << 8 | byte(blue) << 16;
    }
}

// Draws one patch, a line at a time. A line runs along the image's x axis.
template <int C>
class Painter {
  public:
    Painter(const Patch& patch, const uint8_t* image)
        : patch(patch), image(image), length(extent(0)), taps(ceil_div(length, LANES)), pixels(taps.size() * LANES) {
        const int ends[] = {taps_at(patch, 0, 0).first, taps_at(patch, 0, length - 1).first};
        const int first = least(ends[0], ends[1]), last = most(ends[0], ends[1]);
        for (int i = 0; i < length; ++i) {
            const Taps across = taps_at(patch, 0, i);
            taps[i / LANES].set(i % LANES, (least(most(across.first, first), last) - first) * C, across.weight);
        }
        padding.resize((last + 2 - first) * C);
        for (size_t i = 0; i < padding.size(); i += C)
            for (int c = 0; c < C; ++c) padding[i + c] = uint8_t(patch.fill[c]);
        strip = padding;
        strip.resize(padding.size() + sizeof(int64_t));
        first_column = most(first, 0);
        strip_start = (first_column - first) * C;
        row_bytes = (least(last + 2, patch.size[0]) - first_column) * C;
        line_bytes = int(pixels.size()) * C + VECTOR_BYTES;
        lines.resize(size_t(line_bytes) * (patch.transpose ? TURNED_LINES : 1));
    }

    void draw(const View& out, int number) {
        uint8_t* corner = out.at<uint8_t>(out.pixel(number, patch.start[1], patch.start[0]));
        const int64_t pitch = int64_t(out.w) * C;
        const int count = extent(1);
        if (patch.transpose) {
            for (int first = 0; first < count; first += TURNED_LINES) {
                const int together = least(TURNED_LINES, count - first);
                for (int i = 0; i < together; ++i) draw_line(first + i, line(i), line(i));
                write_columns(corner + first * C, pitch, together);
            }
            return;
        }
        for (int i = 0; i < count; ++i) {
            draw_line(i, line(0), corner + least(i + 1, count - 1) * pitch);
            write(corner + i * pitch, line(0), length * C, patch.blend);
        }
    }

  private:
    const Patch patch;
    const uint8_t* const image;
    const int length;  // of a line, in pixels
    std::vector<TapVector> taps;
    std::vector<uint8_t> padding;  // a strip of the fill colour
    std::vector<uint8_t> strip;    // two rows mixed, with the fill colour on either side
    std::vector<uint32_t> pixels;  // a line, resampled
    std::vector<uint8_t> lines;    // and then recoloured and packed
    int line_bytes;
    int first_column, strip_start, row_bytes;  // the part of the strip that the image gives

    int extent(int axis) const {
        const int along = patch.transpose ? 1 - axis : axis;
        return patch.stop[along] - patch.start[along];
    }

    uint8_t* line(int i) { return lines.data() + int64_t(i) * line_bytes; }

    const uint8_t* row(int y) const {
        if (y < 0 || y >= patch.size[1]) return padding.data();
        return image + (int64_t(y) * patch.size[0] + first_column) * C;
    }

    void draw_line(int index, uint8_t* to, const uint8_t* next_target) {
        const Taps down = taps_at(patch, 1, index);
        mix_rows(row(down.first), row(down.first + 1), down.weight, row_bytes, strip.data() + strip_start);

        const uint8_t* from = strip.data();
        const TapVector* across = taps.data();
        uint32_t* resampled = pixels.data();
        const int vectors = int(taps.size());
        for (int i = 0; i < vectors; ++i) store_lanes(resampled + i * LANES, resample<C>(from, across[i]));

        // Images are seldom in any cache. The arithmetic below hides the wait for later rows.
        const int later = taps_at(patch, 1, index + LINES_AHEAD).first;
        const uint8_t *upper = row(later), *lower = row(later + 1);
        const int64_t share = least<int64_t>(row_bytes / vectors + 1, CACHE_LINE);
        const auto finish = [=](auto change) DN_LAMBDA {
            for (int i = 0; i < vectors; ++i) {
                __builtin_prefetch(upper + i * share);
                __builtin_prefetch(lower + i * share);
                __builtin_prefetch(next_target + i * LANES * C);
                store_pixels<C>(to + i * LANES * C, change(load_lanes(resampled + i * LANES)));
            }
        };
        const Recolouring<Vec> recolour(patch);
        if (recolours(patch))
            finish([&](Bits plain) DN_LAMBDA { return recolour_pixels<C>(recolour, plain); });
        else
            finish([](Bits plain) DN_LAMBDA { return plain; });
    }

    static DN_INLINE void write(uint8_t* __restrict to, const uint8_t* from, int bytes, bool blend) {
        if (blend)
            for (int i = 0; i < bytes; ++i) to[i] = average(to[i], from[i]);
        else
            std::memcpy(to, from, bytes);
    }

    void write_columns(uint8_t* to, int64_t pitch, int count) const {
        const uint8_t* from = lines.data();
        const int64_t apart = line_bytes;
        const bool blend = patch.blend;
        for (int left = length; left > 0; --left, from += C, to += pitch) {
            __builtin_prefetch(to + 2 * TURNED_LINES * C);  // where the next lines go
            int i = 0;
            // Three bytes are copied as four, and the next pixel covers the one too many.
            if (C == 3 && !blend)
                for (; i < count - 1; ++i) std::memcpy(to + i * C, from + i * apart, 4);
            for (; i < count; ++i) write(to + i * C, from + i * apart, C, blend);
        }
    }
};

void draw_patch(const Pools& pools, const Patch& patch, const View& out, int number) {
    const Span<const uint8_t> pool = pool_of(pools, patch);
    if (!is_in_bounds(patch, pool, out)) throw std::invalid_argument("a patch leaves its pool or the output");
    if (patch.start[0] == patch.stop[0] || patch.start[1] == patch.stop[1]) return;
    if (out.c == 1)
        Painter<1>(patch, pool.data + patch.offset).draw(out, number);
    else
        Painter<3>(patch, pool.data + patch.offset).draw(out, number);
}

}  // namespace

void augment(const Launch& launch, const Pools& pools, const Span<const int64_t>& words, const Span<const int32_t>& starts,
             const View& out) {
    parallel(launch, out.n, [&](int, int64_t begin, int64_t end) {
        for (int64_t image = begin; image < end; ++image) {
            for (int number = starts[image]; number < starts[image + 1]; ++number) {
                Patch patch;
                std::memcpy(&patch, words.data + int64_t(number) * PATCH_WORDS, sizeof patch);
                draw_patch(pools, patch, out, int(image));
            }
        }
    });
}

}  // namespace dn::DN_TARGET
