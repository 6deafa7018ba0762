// Keeping memory busy. A strip is read, multiplied and written in turn, so the hardware's prefetcher
// alone leaves memory idle during the arithmetic, and the arithmetic idle during the reading.
#pragma once

#include "cpu/parallel.h"
#include "cpu/vec.h"

namespace dn::DN_TARGET {

constexpr int LINE_BYTES = 64;

DN_INLINE int element_bytes(const View& view) { return view.dtype == Dtype::u8 ? 1 : view.dtype == Dtype::f32 ? 4 : 2; }

// The next strip's inputs, which this strip's arithmetic fetches into the second-level cache, a few
// lines at each of its steps.
class Lookahead {
  public:
    // Some channels of a wider tensor are left to the hardware.
    void add(const View& view, int64_t first, int64_t end) {
        if (!view || view.stride != view.c || end <= first || count == MOST_RANGES) return;
        const int64_t pixel_bytes = view.stride * element_bytes(view);
        ranges[count] = {static_cast<const char*>(view.data) + first * pixel_bytes, ceil_div((end - first) * pixel_bytes, LINE_BYTES)};
        lines += ranges[count++].lines;
    }

    void add(const Source& source, int64_t first, int64_t end) {
        add(source.values, first, end);
        add(source.gradient, first, end);
    }

    void spread_over(int64_t steps) { pace = ceil_div(lines, most<int64_t>(steps, 1)); }

    DN_INLINE void advance() {
        if (current == count) return;
        Range& range = ranges[current];
        const int64_t taken = least(pace, range.lines);
        const char* start = range.start;
#pragma GCC unroll 4
        for (int64_t i = 0; i < taken; ++i) __builtin_prefetch(start + i * LINE_BYTES, 0, 2);
        range = {start + taken * LINE_BYTES, range.lines - taken};
        if (range.lines == 0) ++current;
    }

  private:
    static constexpr int MOST_RANGES = 4;
    struct Range {
        const char* start;
        int64_t lines;
    };
    Range ranges[MOST_RANGES];
    int count = 0, current = 0;
    int64_t lines = 0, pace = 0;
};

// An ordinary store first reads its line. A tensor that will have left the cache before its next use
// is written past the cache instead, in whole lines.
inline bool is_streamed(const View& view) { return view.size() * element_bytes(view) >= 2 << 20; }

inline void stream(void* to, const void* from, int64_t bytes) {
    char* out = static_cast<char*>(to);
    const char* in = static_cast<const char*>(from);
    int64_t done = 0;
#if defined(__AVX2__)
    done = least<int64_t>(-reinterpret_cast<uintptr_t>(out) % LINE_BYTES, bytes);
    std::memcpy(out, in, done);
    for (; done + LINE_BYTES <= bytes; done += LINE_BYTES)
        for (int64_t i = done; i < done + LINE_BYTES; i += sizeof(__m256i))
            _mm256_stream_si256(reinterpret_cast<__m256i*>(out + i), _mm256_loadu_si256(reinterpret_cast<const __m256i*>(in + i)));
#endif
    std::memcpy(out + done, in + done, bytes - done);
}

}  // namespace dn::DN_TARGET
