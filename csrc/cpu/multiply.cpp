// y = x * gate, and the gate's gradient, NHWC, a row at a time. Each reads its inputs once and writes once.
#include <algorithm>
#include <vector>

#include "cpu/rows.h"
#include "ops/multiply.h"

namespace dn::DN_TARGET {
namespace {

void multiply_into(float* values, const float* factors, int64_t floats) {
    each_vector(floats, [=](int64_t i, int n) DN_LAMBDA { put(values + i, load(values + i, n) * load(factors + i, n), n); });
}

// Calls use(line, products) for each row of x * dy.
template <class Use>
void each_product_row(const Launch& launch, const Source& x, const View& dy, Use use) {
    const Reader values(x), gradient(dy);
    const int64_t floats = int64_t(dy.w) * dy.c;
    parallel(launch, int64_t(dy.n) * dy.h, [&](int, int64_t begin, int64_t end) {
        const Floats products = Floats::unset(floats), factors = Floats::unset(floats);
        for (int64_t line = begin; line < end; ++line) {
            values.read(line * dy.w, dy.w, products.data(), dy.c);
            gradient.read(line * dy.w, dy.w, factors.data(), dy.c);
            multiply_into(products.data(), factors.data(), floats);
            use(line, products.data());
        }
    });
}

void sum_channels(const Launch& launch, const Source& x, const View& dy, const View& dgate) {
    each_product_row(launch, x, dy, [&](int64_t line, float* products) {
        for (int64_t first = 0; first < int64_t(dy.w) * dy.c; first += dy.c)
            for (int c = 1; c < dy.c; ++c) products[first] += products[first + c];
        write(products, dy.c, dgate, line * dy.w, dy.w);
    });
}

// fp32 adds up each row, and fp64 the rows, in their order.
void sum_pixels(const Launch& launch, const Source& x, const View& dy, const View& dgate) {
    const int64_t channels = dy.c, lines = int64_t(dy.n) * dy.h / dgate.n;
    const Floats rows = Floats::zeros(dgate.n * lines * channels), result = Floats::unset(channels);
    each_product_row(launch, x, dy, [&](int64_t line, const float* products) {
        float* sums = &rows[line * channels];
        for (int column = 0; column < dy.w; ++column, products += channels)
            each_vector(channels, [=](int64_t c, int n) DN_LAMBDA { put(sums + c, load(sums + c, n) + load(products + c, n), n); });
    });
    for (int group = 0; group < dgate.n; ++group) {
        std::vector<double> totals(channels);
        for (int64_t line = group * lines; line < (group + 1) * lines; ++line)
            for (int c = 0; c < channels; ++c) totals[c] += rows[line * channels + c];
        std::copy(totals.begin(), totals.end(), result.data());
        write(result.data(), channels, dgate, group, 1);
    }
}

}  // namespace

void multiply(const Launch& launch, const Source& x, const Source& gate, const View& y) {
    const Reader values(x), gates(gate);
    const int64_t channels = y.c, floats = y.w * channels, repeats = y.pixels() / gate.values.pixels();
    parallel(launch, int64_t(y.n) * y.h, [&](int, int64_t begin, int64_t end) {
        const Writer writer(y, y.w);
        const Floats factors = Floats::unset(floats);
        for (int64_t first = begin * y.w; first < end * y.w; first += y.w) {
            float* row = writer.begin(first);
            values.read(first, y.w, row, writer.stride);
            gates.read(first / repeats, repeats > 1 ? 1 : y.w, factors.data(), channels);
            for (int column = 0; column < y.w; ++column) {
                float* factor = &factors[repeats > 1 ? 0 : column * channels];
                if (gate.values.c == 1) std::fill_n(factor, channels, float(*factor));
                multiply_into(row + column * writer.stride, factor, channels);
            }
            writer.commit(first, y.w);
        }
    });
}

void gate_gradient(const Launch& launch, const Source& x, const View& dy, const View& dgate) {
    if (dgate.pixels() < dy.pixels())
        sum_pixels(launch, x, dy, dgate);
    else if (dgate.c < dy.c)
        sum_channels(launch, x, dy, dgate);
    else
        multiply(launch, x, {dy, {}, Activation::linear, {}}, dgate);
}

}  // namespace dn::DN_TARGET
