// Running a head, NHWC in fp32: threads share out the slots of math/head.h.
// Each pass reads the head's input once and writes one tensor of its shape.
#pragma once

#include <vector>

#include "cpu/parallel.h"
#include "math/head.h"

namespace dn::DN_TARGET {

template <class HeadSlot, class Head>
void decode(const Launch& launch, const View& x, const Head& head, const View& out) {
    parallel(launch, Slot::count(x, head.classes), [&](int, int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
            const Slot slot(x, out, head.classes, i);
            HeadSlot(head, slot).decode();
        }
    });
}

// Costs are summed by grid row, then by image, to keep each fp32 sum short.
template <class HeadSlot, class Head>
void loss(const Launch& launch, const View& x, const Head& head, const Truths& truths, const View& dx, float& cost) {
    std::vector<CostSums> rows(int64_t(x.n) * x.h);
    const int64_t per_row = Slot::count(x, head.classes) / rows.size();
    parallel(launch, rows.size(), [&](int, int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
            CostSums sums;
            for (int64_t i = row * per_row; i < (row + 1) * per_row; ++i) {
                const Slot slot(x, dx, head.classes, i);
                HeadSlot(head, slot).loss(ImageTruths(truths, slot.image), sums);
            }
            rows[row] = sums;
        }
    });
    CostSums total;
    for (int image = 0; image < x.n; ++image) {
        CostSums sums;
        for (int row = 0; row < x.h; ++row) sums += rows[int64_t(image) * x.h + row];
        total += sums;
    }
    cost = HeadSlot::cost(head, total);
}

}  // namespace dn::DN_TARGET
