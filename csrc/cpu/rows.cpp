#include "cpu/rows.h"

#include <algorithm>
#include <numeric>

#include "cpu/activations.h"

namespace dn::DN_TARGET {
namespace {

int fold_for(int channels) {
    const int whole = LANES / std::gcd(channels, LANES);
    return channels >= 256 ? 1 : whole * int(ceil_div(128, whole * channels));
}

template <class In, class Out>
void copy(const In* in, int64_t in_stride, Out* out, int64_t out_stride, int64_t count, int64_t channels) {
    if (in_stride == channels && out_stride == channels) channels *= count, count = 1;
    for (int64_t p = 0; p < count; ++p, in += in_stride, out += out_stride)
        each_vector(channels, [=](int64_t i, int n) DN_LAMBDA { put(out + i, load(in + i, n), n); });
}

template <class T, class Act>
void read_activated(const View values, const FoldedTable& table, Act act, int64_t first, int64_t count, float* out,
                    int64_t out_stride) {
    const float *gain = table.row(GAIN), *shift = table.row(SHIFT);
    table.each_run(count, values.stride == values.c && out_stride == values.c, [=](int64_t p, int64_t floats) DN_LAMBDA {
        const T* z = values.at<T>(first + p);
        float* y = out + p * out_stride;
        each_vector(floats, [=](int64_t i, int n) DN_LAMBDA {
            put(y + i, act.value(load(z + i, n) * load(gain + i) + load(shift + i)), n);
        });
    });
}

template <class T, class Act>
void read_gradient(const View values, const View gradient, const FoldedTable& table, Act act, int64_t first,
                   int64_t count, float* out, int64_t out_stride) {
    const float *gain = table.row(GAIN), *shift = table.row(SHIFT), *slope = table.row(SLOPE), *offset = table.row(OFFSET);
    const bool dense = values.stride == values.c && gradient.stride == values.c && out_stride == values.c;
    table.each_run(count, dense, [=](int64_t p, int64_t floats) DN_LAMBDA {
        const T *zs = values.at<T>(first + p), *dy = gradient.at<T>(first + p);
        float* dz = out + p * out_stride;
        each_vector(floats, [=](int64_t i, int n) DN_LAMBDA {
            const Vec z = load(zs + i, n), scale = load(gain + i);
            const Vec g = act.backward(z * scale + load(shift + i), load(dy + i, n));
            put(dz + i, scale * g + (load(slope + i) * z + load(offset + i)), n);
        });
    });
}

}  // namespace

FoldedTable::FoldedTable(const View& table, int count) : channels(count), fold(fold_for(count)), length(fold * count) {
    if (!table) return;
    values = Floats::unset(int64_t(TABLE_ROWS) * length);
    for (int which = 0; which < TABLE_ROWS; ++which)
        for (int i = 0; i < fold; ++i) std::copy_n(table.at<float>(which), channels, &values[which * length + i * channels]);
}

void Reader::read(int64_t first, int64_t count, float* out, int64_t out_stride) const {
    const View& values = source.values;
    if (values.dtype == Dtype::u8) return copy(values.at<uint8_t>(first), values.stride, out, out_stride, count, values.c);
    with_real(values, [&](auto type) {
        using T = decltype(type);
        if (!source.table) return copy(values.at<T>(first), values.stride, out, out_stride, count, values.c);
        with_vector_activation<T>(source.activation, [&](auto act) {
            if (source.gradient)
                read_gradient<T>(values, source.gradient, table, act, first, count, out, out_stride);
            else
                read_activated<T>(values, table, act, first, count, out, out_stride);
        });
    });
}

void write(const float* in, int64_t in_stride, const View& out, int64_t first, int64_t count) {
    with_real(out, [&](auto type) { copy(in, in_stride, out.at<decltype(type)>(first), out.stride, count, out.c); });
}

View Writer::commit(int64_t first, int64_t count) const {
    char* place = view.at<char>(0) + first * view.stride * element_bytes(view);
    const View run = {streams ? static_cast<void*>(staged.data()) : place, view.dtype, 1, 1, int(count), view.c, view.stride};
    if (staged.data() && (!streams || view.dtype != Dtype::f32)) write(staged.data(), stride, run, 0, count);
    if (streams) stream(place, run.data, run.size() * element_bytes(run));
    return run;
}

Window::Window(const Reader& from, const WindowShape& layout, int rows, float fill)
    : reader(from), shape(layout), outside(fill), values(Floats::unset(rows * layout.row_floats())) {
    // Loads never touch the columns outside the image, so they are filled once.
    const int64_t before = shape.offset(0, least(most(0, shape.left), shape.left + shape.columns));
    const int64_t after = least(shape.offset(0, most(reader.shape().w, shape.left)), shape.row_floats());
    for (int row = 0; row < rows && (before > 0 || after < shape.row_floats()); ++row) {
        float* start = &values[row * shape.row_floats()];
        std::fill(start, start + before, outside);
        std::fill(start + after, start + shape.row_floats(), outside);
    }
}

void Window::announce(int image, int top, int rows, Lookahead& lookahead) const {
    const View& from = reader.shape();
    reader.announce(from.pixel(image, most(top, 0), 0), from.pixel(image, least(top + rows, from.h), 0), lookahead);
}

const float* Window::load(int image, int top, int rows) {
    const View& from = reader.shape();
    const int first = least(most(-top, 0), rows), end = most(least(from.h - top, rows), first);
    std::fill(&values[0], &values[first * shape.row_floats()], outside);
    std::fill(&values[end * shape.row_floats()], &values[rows * shape.row_floats()], outside);

    const int left = most(shape.left, 0), width = least(shape.left + shape.columns, from.w) - left;
    const int run = shape.left == 0 && shape.columns == from.w ? end - first : 1;
    for (int row = first; row < end && width > 0; row += run)
        reader.read(from.pixel(image, top + row, left), int64_t(run) * width, &values[shape.offset(row, left)], shape.stride);
    return values.data();
}

}  // namespace dn::DN_TARGET
