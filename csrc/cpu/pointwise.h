// A 1x1 convolution does not care where a pixel is, so its tensors can take whatever shape runs best.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/parallel.h"
#include "ops/conv.h"

namespace dn::DN_TARGET {

inline bool is_pointwise(const View& x, const View& weights, const ConvShape& shape) {
    return weights.h == 1 && shape.stride_x == 1 && shape.stride_y == 1 && shape.pad == 0 && x.pixels() < INT32_MAX / 2;
}

// Makes each tensor one row of pixels. In a thin layer, up to `most_pixels` are taken as one, and the
// weights are repeated along a diagonal. The product wastes their zeros, but its vectors are full.
class Fold {
  public:
    Fold(const View& unfolded, int most_pixels, std::initializer_list<View> tensors) : original(unfolded) {
        const auto is_dense = [](const View& view) { return !view || view.stride == view.c; };
        if (std::all_of(tensors.begin(), tensors.end(), is_dense))
            while (2 * factor <= most_pixels && tensors.begin()->pixels() % (2 * factor) == 0) factor *= 2;
        weights = original;
        if (factor == 1) return;
        weights = scratch(original.n * factor, 1, original.c * factor);
        for (int copy = 0; copy < factor; ++copy)
            for (int filter = 0; filter < original.n; ++filter) std::copy_n(original.at<float>(filter), original.c, diagonal(weights, copy, filter));
    }

    View operator()(const View& view) const {
        return {view.data, view.dtype, 1, 1, int(view.pixels() / factor), view.c * factor, view.stride * factor};
    }

    Source operator()(const Source& source) {
        View table = source.table;
        if (table && factor > 1) {
            table = scratch(1, TABLE_ROWS, source.table.c * factor);
            for (int row = 0; row < TABLE_ROWS; ++row)
                for (int c = 0; c < table.c; c += source.table.c) std::copy_n(source.table.at<float>(row), source.table.c, table.at<float>(row) + c);
        }
        return {(*this)(source.values), table, source.activation, (*this)(source.gradient)};
    }

    // Where the folded weights' gradient goes, for unfold() to add up.
    View gradient_for(const View& dweights) { return dweights && factor > 1 ? scratch(weights.n, 1, weights.c) : dweights; }

    void unfold(const View& gradient, const View& dweights) const {
        if (gradient.data == dweights.data) return;
        std::fill_n(dweights.at<float>(0), dweights.size(), 0.f);
        for (int copy = 0; copy < factor; ++copy)
            for (int filter = 0; filter < original.n; ++filter)
                for (int c = 0; c < original.c; ++c) dweights.at<float>(filter)[c] += diagonal(gradient, copy, filter)[c];
    }

    View weights;

  private:
    View original;
    int factor = 1;
    std::vector<Floats> memory;

    View scratch(int n, int w, int c) { return {memory.emplace_back(Floats::zeros(int64_t(n) * w * c)).data(), Dtype::f32, n, 1, w, c, c}; }
    float* diagonal(const View& matrix, int copy, int filter) const { return matrix.at<float>(copy * original.n + filter) + copy * original.c; }
};

}  // namespace dn::DN_TARGET
