// Darknet's corner-aligned bilinear resize, from bytes to floats between 0 and 1, with the letter box.
// darknetpy/inference/resize.py is the reference. Only the four pixels round each output are read,
// so the time does not grow with the image.
#include <algorithm>

#include "engine/epilogue.h"

namespace dn::DN_TARGET::engine {
namespace {

// The two sources round a position, in bytes, and the second one's weight.
struct Tap {
    int64_t first, second;
    float weight;
};

std::vector<Tap> taps_of(int source, int target, int64_t step) {
    const float scale = float(source - 1) / float(most(target - 1, 1));
    std::vector<Tap> taps(target);
    for (int i = 0; i < target; ++i) {
        const volatile float position = i * scale;  // rounded as in Darknet, and not fused with the subtraction
        const int first = least(int(position), source - 1);
        taps[i] = {first * step, least(first + 1, source - 1) * step, position - first};
    }
    return taps;
}

struct RowPair {
    const uint8_t *above, *below;
    float upper, lower;  // their weights, over 255
    int64_t ahead;       // bytes from these to the next pair
};

DN_INLINE float multiply_add(float a, float b, float c) {
#if defined(__AVX2__)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

#if defined(__AVX2__)
// Packed RGB or BGR, two outputs at a time. Each reads 8 bytes and writes 4 floats, so it stops short
// of the ends of both rows, and returns how many outputs it has made.
int blend_packed(const RowPair rows, const Tap* taps, int count, const ByteImage& image, float* out) {
    const bool is_reversed = image.channel_step < 0;
    while (count > 0 && taps[count - 1].first + 8 > image.width * 3) --count;
    const auto spread = [](int a, int b, int c) { return _mm256_broadcastsi128_si256(_mm_setr_epi32(a - 256, b - 256, c - 256, -1)); };
    const __m256i left = is_reversed ? spread(2, 1, 0) : spread(0, 1, 2), right = is_reversed ? spread(5, 4, 3) : spread(3, 4, 5);
    const uint8_t *above = rows.above - (is_reversed ? 2 : 0), *below = rows.below - (is_reversed ? 2 : 0);
    int i = 0;
    for (; i + 2 < count; i += 2, out += 6) {
        const auto pixels = [&](const uint8_t* row) DN_LAMBDA {
            int64_t one, other;
            __builtin_prefetch(row + taps[i].first + rows.ahead);  // the processor cannot foresee the jump
            std::memcpy(&one, row + taps[i].first, 8);
            std::memcpy(&other, row + taps[i + 1].first, 8);
            return _mm256_blend_epi32(_mm256_set1_epi64x(one), _mm256_set1_epi64x(other), 0xf0);
        };
        const __m256i top = pixels(above), bottom = pixels(below);
        const auto column = [&](__m256i side) DN_LAMBDA {
            const __m256 lower = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bottom, side)) * rows.lower;
            return _mm256_fmadd_ps(_mm256_cvtepi32_ps(_mm256_shuffle_epi8(top, side)), _mm256_set1_ps(rows.upper), lower);
        };
        const __m256 weights = _mm256_blend_ps(_mm256_set1_ps(taps[i].weight), _mm256_set1_ps(taps[i + 1].weight), 0xf0);
        const __m256 first = column(left), both = _mm256_fmadd_ps(column(right) - first, weights, first);
        __builtin_prefetch(out + 512, 1);
        _mm_storeu_ps(out, _mm256_castps256_ps128(both));
        _mm_storeu_ps(out + 3, _mm256_extractf128_ps(both, 1));
    }
    return i;
}
#endif

void blend(const RowPair rows, const std::vector<Tap>& taps, const ByteImage image, float* out) {
    int i = 0;
#if defined(__AVX2__)
    if (image.channels == 3 && image.pixel_step == 3 && std::abs(image.channel_step) == 1) i = blend_packed(rows, taps.data(), int(taps.size()), image, out);
#endif
    for (; i < int(taps.size()); ++i)
        for (int c = 0; c < image.channels; ++c) {
            // The same roundings as above, so that the array's strides never change a result.
            const auto column = [&](int64_t at) { return multiply_add(rows.above[at], rows.upper, rows.below[at] * rows.lower); };
            const float first = column(taps[i].first + c * image.channel_step);
            out[i * image.channels + c] = multiply_add(column(taps[i].second + c * image.channel_step) - first, taps[i].weight, first);
        }
}

}  // namespace

void fit_image(const Launch& launch, const ByteImage& image, int width, int height, const View& y) {
    const auto downs = taps_of(image.height, height, image.row_step), acrosses = taps_of(image.width, width, image.pixel_step);
    const int left = (y.w - width) / 2, top = (y.h - height) / 2;
    parallel(launch, y.h, [&](int, int64_t begin, int64_t end) {
        for (int line = int(begin); line < end; ++line) {
            float* out = y.at<float>(y.pixel(0, line, 0));
            const int row = line - top;
            const bool is_border = row < 0 || row >= height;
            if (is_border || width < y.w) std::fill_n(out, y.w * y.c, .5f);
            if (is_border) continue;
            const Tap down = downs[row];
            // The last row has no second source, so it darkens if rounding leaves it just short of the end.
            const float lower = row == height - 1 ? 0 : down.weight;
            const int64_t ahead = downs[least(row + 1, height - 1)].first - down.first;
            blend({image.data + down.first, image.data + down.second, (1 - down.weight) / 255, lower / 255, ahead}, acrosses, image, out + left * y.c);
        }
    });
}

}  // namespace dn::DN_TARGET::engine
