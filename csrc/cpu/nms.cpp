// Greedy non-maximum suppression. Threads share out the groups. Each box is tested for any overlap
// with a vector of kept boxes at a time, and only those that it touches get the exact test.
#include "cpu/parallel.h"
#include "cpu/vec.h"
#include "math/box.h"
#include "ops/nms.h"

namespace dn::DN_TARGET {
namespace {

void suppress_group(const float* boxes, int count, const Suppression& rule, uint8_t* keep) {
    const int64_t room = round_up(count, LANES);
    const Floats kept = Floats::zeros(4 * room);
    float *xs = kept.data(), *ys = xs + room, *ws = ys + room, *hs = ws + room;
    int total = 0;
    for (int i = 0; i < count; ++i) {
        const Box box = box_at(boxes + 4 * int64_t(i));
        bool gone = false;
        for (int first = 0; first < total && !gone; first += LANES) {
            const Vec dx = load(xs + first) - box.x, dy = load(ys + first) - box.y;
            const Vec w = load(ws + first) + box.w, h = load(hs + first) + box.h;
            const Ints touches = (4.f * dx * dx <= w * w) & (4.f * dy * dy <= h * h), none{};
            if (std::memcmp(&touches, &none, sizeof none) == 0) continue;
            for (int j = first; j < least(first + LANES, total) && !gone; ++j)
                gone = touches[j - first] && suppresses({xs[j], ys[j], ws[j], hs[j]}, box, rule);
        }
        keep[i] = !gone;
        if (!gone) xs[total] = box.x, ys[total] = box.y, ws[total] = box.w, hs[total++] = box.h;
    }
}

}  // namespace

void nms(const Launch& launch, const Span<const float>& boxes, const Span<const int32_t>& starts, const Suppression& rule,
         const Span<uint8_t>& keep) {
    parallel(launch, starts.size - 1, [&](int, int64_t begin, int64_t end) {
        for (int64_t group = begin; group < end; ++group) {
            const int64_t first = most(starts[group], 0), last = least<int64_t>(starts[group + 1], keep.size);
            if (first < last) suppress_group(&boxes[4 * first], int(last - first), rule, &keep[first]);
        }
    });
}

}  // namespace dn::DN_TARGET
