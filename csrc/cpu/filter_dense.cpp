// Dense and grouped filters: one matrix product per group, over taps x channels.
#include <utility>

#include "cpu/filter.h"

namespace dn::DN_TARGET {
namespace {

// Every sum of an outer and an inner offset, the inner running fastest.
Offsets crossed(const Offsets& outer, int64_t outer_scale, const Offsets& inner) {
    Offsets offsets;
    offsets.reserve(outer.size() * inner.size());
    for (const int32_t start : outer)
        for (const int32_t step : inner) offsets.push_back(int32_t(start * outer_scale + step));
    return offsets;
}

class Dense : public Filter {
  public:
    Dense(const Launch& launch, const View& weights, int groups, const Taps& taps, bool transposed) {
        const int filters = weights.n / groups;
        const int64_t filter_size = int64_t(weights.h) * weights.w * weights.c;
        inputs = transposed ? filters : weights.c;
        outputs = transposed ? weights.c : filters;
        columns = crossed(taps.offsets, 1, evenly(inputs, 1));
        const Offsets rows = crossed(taps.indices, weights.c, evenly(inputs, transposed ? filter_size : 1));
        matrices.reserve(groups);
        for (int group = 0; group < groups; ++group)
            matrices.emplace_back(rows.size(), outputs, panel_width(outputs))
                .fill(launch, weights.at<float>(0) + group * filters * filter_size, rows, transposed ? 1 : filter_size);
    }

    void apply(int pixels, const float* in, const int32_t* bases, const Scattered& out, Lookahead lookahead) const override {
        for (size_t group = 0; group < matrices.size(); ++group)
            gemm(pixels, outputs, int(columns.size()), {in + group * inputs, bases, columns.data()}, matrices[group].panels(),
                 {out.data + group * outputs, out.rows}, false, std::exchange(lookahead, {}));
    }

  private:
    int inputs, outputs;
    Offsets columns;
    std::vector<Packed> matrices;
};

// The sum is kept transposed, as (taps x channels) x filters, so that dz is the vector operand.
class DenseGradient : public FilterGradient {
  public:
    DenseGradient(const View& weights, int group_count, const Taps& taps)
        : groups(group_count),
          inputs(weights.c),
          filters(weights.n),
          stride(filters % 64 ? filters : filters + 16),
          rows(crossed(taps.offsets, 1, evenly(inputs, 1))),
          sum_rows(evenly(rows.size(), stride)),
          sums(Floats::zeros(rows.size() * stride)) {}

    void add(int pixels, const float* x, const int32_t* bases, const float* dz, int64_t dz_stride, Lookahead lookahead) override {
        const int n = filters / groups;
        for (int group = 0; group < groups; ++group)
            gemm(int(rows.size()), n, pixels, {x + group * inputs, rows.data(), bases}, row_major(dz + group * n, dz_stride, n),
                 {&sums[group * n], sum_rows.data()}, true, std::exchange(lookahead, {}));
    }

    void unpack(int first_filter, int end_filter, float* out, bool accumulate) const override {
        const int64_t size = rows.size();
        for (int64_t start = 0; start < size; start += 64)
            for (int filter = first_filter; filter < end_filter; ++filter)
                for (int64_t i = start; i < least(start + 64, size); ++i)
                    out[filter * size + i] = sums[i * stride + filter] + (accumulate ? out[filter * size + i] : 0);
    }

  private:
    int groups, inputs, filters;
    int64_t stride;
    Offsets rows, sum_rows;
    Floats sums;
};

}  // namespace

std::unique_ptr<Filter> dense_filter(const Launch& launch, const View& weights, int groups, const Taps& taps, bool transposed) {
    return std::make_unique<Dense>(launch, weights, groups, taps, transposed);
}

std::unique_ptr<FilterGradient> dense_gradient(const View& weights, int groups, const Taps& taps) {
    return std::make_unique<DenseGradient>(weights, groups, taps);
}

}  // namespace dn::DN_TARGET
