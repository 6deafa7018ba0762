// Runs of pixels, moved between tensors and fp32 scratch. Only this file and the batch-norm sums know
// about dtypes and activations, so every other kernel works on plain floats in its own cache.
#pragma once

#include "cpu/memory.h"

namespace dn::DN_TARGET {

// A layer's table, repeated so that several dense pixels make one run of whole vectors.
// Without this a layer of 4 channels would use 4 lanes.
class FoldedTable {
  public:
    FoldedTable(const View& table, int channels);
    const float* row(TableRow which) const { return values.data() + which * length; }

    // Calls body(pixel, floats) for runs that cover `count` pixels.
    template <class Body>
    DN_INLINE void each_run(int64_t count, bool dense, Body body) const {
        const int step = dense ? fold : 1;
        for (int64_t pixel = 0; pixel < count; pixel += step) body(pixel, least<int64_t>(step, count - pixel) * channels);
    }

    const int channels, fold, length;

  private:
    Floats values;
};

class Reader {
  public:
    explicit Reader(const Source& from) : source(from), table(from.table, from.values.c) {}
    explicit Reader(const View& from) : Reader(Source{from, {}, Activation::linear, {}}) {}
    const View& shape() const { return source.values; }
    void announce(int64_t first, int64_t end, Lookahead& lookahead) const { lookahead.add(source, first, end); }
    void read(int64_t first, int64_t count, float* out, int64_t out_stride) const;

  private:
    Source source;
    FoldedTable table;
};

void write(const float* in, int64_t in_stride, const View& out, int64_t first, int64_t count);

// Where a kernel puts a run of its output: scratch, or the tensor itself if that is fp32 and not streamed.
class Writer {
  public:
    Writer(const View& to, int64_t capacity)
        : stride(stride_for(to)),
          view(to),
          streams(to.stride == to.c && is_streamed(to)),
          staged(to.dtype == Dtype::f32 && !streams ? Floats() : Floats::unset(capacity * to.c)) {}
    float* begin(int64_t first) const { return staged.data() ? staged.data() : view.at<float>(first); }
    // Returns the run as it was stored, from a place in the cache.
    View commit(int64_t first, int64_t count) const;
    static int64_t stride_for(const View& to) { return to.dtype == Dtype::f32 ? to.stride : to.c; }

    const int64_t stride;

  private:
    View view;
    bool streams;
    Floats staged;
};

// How many pixels of this many channels make a chunk that stays in the first-level cache.
inline int64_t chunk_pixels(int channels) { return round_up(ceil_div(2048, channels), channels < 256 ? LANES : 1); }

// The layout of some rows of an image in scratch, with columns from `left` (which may be negative).
struct WindowShape {
    int left, columns, stride;

    WindowShape(int first_column, int column_count, int channels)
        // At a stride of a large power of two, every pixel would compete for the same cache sets.
        : left(first_column), columns(column_count), stride(channels % 64 ? channels : channels + 16) {}
    int64_t row_floats() const { return int64_t(columns) * stride; }
    int64_t offset(int row, int column) const { return row * row_floats() + int64_t(column - left) * stride; }
};

// Rows of an image in scratch. Whatever lies outside the image reads as `fill`.
class Window {
  public:
    Window(const Reader& from, const WindowShape& layout, int rows, float fill = 0);
    const float* load(int image, int top, int rows);
    // Adds what that load would read.
    void announce(int image, int top, int rows, Lookahead&) const;

  private:
    const Reader& reader;
    WindowShape shape;
    float outside;
    Floats values;
};

}  // namespace dn::DN_TARGET
