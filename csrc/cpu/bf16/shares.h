// The weights' gradient as a sum for each share of the pixels, so that no two threads write one element.
#pragma once

#include "cpu/bf16/product.h"

namespace dn::DN_TARGET::blocked {

class GradientShares {
  public:
    GradientShares(const View& dweights, int count) : total(dweights), others(total ? count - 1 : 0), memory(Floats::unset(others * total.size())) {}

    View operator[](int share) const {
        View view = total;
        if (share > 0) view.data = &memory[(share - 1) * total.size()];
        return view;
    }

    // Adds the other shares to the first, in order.
    void add_up(const Launch& launch) const {
        constexpr int64_t CHUNK = 8192;
        const int64_t size = total.size();
        parallel(launch, others ? ceil_div(size, CHUNK) : 0, [&](int, int64_t begin, int64_t end) {
            for (int64_t first = begin * CHUNK; first < end * CHUNK; first += CHUNK)
                for (int share = 0; share < others; ++share) {
                    float* sums = total.at<float>(0) + first;
                    const float* terms = &memory[share * size + first];
                    each_vector(least(CHUNK, size - first), [=](int64_t i, int n) DN_LAMBDA { put(sums + i, load(sums + i, n) + load(terms + i, n), n); });
                }
        });
    }

  private:
    View total;
    int others;
    Floats memory;
};

}  // namespace dn::DN_TARGET::blocked
