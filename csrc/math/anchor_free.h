// One cell of an [anchor_free] head: its box, its scores and its loss. math/assignment.h gives it a
// target, t, and a box to learn. The loss's deltas are the true gradient of
//   cls_normalizer BCE(scores, t for the box's class and 0 for the others)
//   + t iou_normalizer (1 - CIoU) + t dfl_normalizer DFL.
// t and CIoU's alpha count as constants.
// CIoU is from Zheng et al. 2020 (arXiv:1911.08287), and DFL from Li et al. 2020 (arXiv:2006.04388).
#pragma once

#include "math/head.h"
#include "ops/anchor_free.h"

namespace dn::DN_TARGET {

// Holds x within the limit on both sides, and keeps a NaN.
template <class F>
DN_INLINE F within(F x, float limit) {
    x = x > limit ? F{} + limit : x;
    return x < -limit ? F{} - limit : x;
}

// A logit's probability, and one minus that. Neither is rounded to 0.
template <class F>
struct Chance {
    F yes, no;

    static DN_INLINE Chance of(F logit) {
        const F odds = Exp<F>::of(-within(logit, 60.f)), yes = 1.f / (1.f + odds);
        return {yes, odds * yes};
    }
};

// A class's score, which is the objectness times its own chance, and the slopes of its BCE.
template <class F>
struct Score {
    F value, miss, by_class, by_objectness;

    DN_INLINE Score(Chance<float> objectness, F logit, float target) {
        const Chance<F> own = Chance<F>::of(logit);
        value = objectness.yes * own.yes;
        miss = objectness.no + objectness.yes * own.no;
        const F slope = (value - target) / miss;
        by_class = slope * own.no;
        by_objectness = slope * objectness.no;
    }
};

// -log(1 - p) by its series, which is exact in fp32 below FAINT. Nearly every score is.
constexpr float FAINT = 1.f / 32;
template <class F>
DN_INLINE F faint_cost(F p) {
    return p * (1.f + p * (.5f + p * (1.f / 3 + p * .25f)));
}

DN_INLINE float log_logistic(float x) { return least(0.f, x) - log1pf(expf(-fabsf(x))); }

// The softmax of one side's bins, whose mean is that side's distance in cells.
struct Bins {
    const float* logits;
    float top, total = 0, mean = 0;

    DN_INLINE Bins(const float* in, int count) : logits(in), top(in[0]) {
        for (int i = 1; i < count; ++i) top = most(top, in[i]);
        for (int i = 0; i < count; ++i) {
            const float share = expf(in[i] - top);
            total += share;
            mean += i * share;
        }
        mean /= total;
    }
    DN_INLINE float chance(int i) const { return expf(logits[i] - top) / total; }
    DN_INLINE float surprise(int i) const { return logf(total) - (logits[i] - top); }
};

class Cell {
  public:
    DN_INLINE Cell(const AnchorFree& layout, const View& x, int image, int y, int across)
        : head(layout), in(x.at<float>(x.pixel(image, y, across))), row(y), column(across), grid_w(x.w), grid_h(x.h) {}
    DN_INLINE Cell(const AnchorFree& layout, const View& x, int64_t pixel)
        : Cell(layout, x, int(pixel / x.w / x.h), int(pixel / x.w % x.h), int(pixel % x.w)) {}

    DN_INLINE const float* class_logits() const { return in + head.first_class(); }
    DN_INLINE Chance<float> objectness() const {
        return head.objectness ? Chance<float>::of(in[head.box_channels()]) : Chance<float>{1, 0};
    }
    DN_INLINE float log_score(int label) const {
        return log_logistic(class_logits()[label]) + (head.objectness ? log_logistic(in[head.box_channels()]) : 0);
    }

    DN_INLINE void decode(float* out) const {
        const Box box = box_in_cells(INFINITY);
        out[0] = box.x / grid_w;
        out[1] = box.y / grid_h;
        out[2] = box.w / grid_w;
        out[3] = box.h / grid_h;
        const float factor = head.objectness ? logistic(in[head.box_channels()]) : 1;
        float best = 0;
        for (int i = 0; i < head.classes; ++i) best = most(best, out[5 + i] = factor * logistic(class_logits()[i]));
        out[4] = head.objectness ? factor : best;
    }

    // For the loss, in pixels. It is never empty, nor so large that its area's square would overflow.
    DN_INLINE Box predicted(const AlignedLoss& rule) const {
        const Box box = box_in_cells(10);
        const float across = stride(rule, 0), down = stride(rule, 1);
        return {box.x * across, box.y * down, box.w * across + 1e-4f, box.h * down + 1e-4f};
    }

    // These two write the gradients of the channels that they read, and return their cost.
    DN_INLINE float score_loss(int label, float target, float weight, float* out) const {
        const Chance<float> factor = objectness();
        float cost = 0, pull = 0;
        for (int i = 0; i < head.classes; ++i) {
            const float wanted = i == label ? target : 0;
            const Score<float> score(factor, class_logits()[i], wanted);
            out[head.first_class() + i] = weight * score.by_class;
            pull += score.by_objectness;
            cost += (1 - wanted) * (score.value < FAINT ? faint_cost(score.value) : -logf(score.miss));
            if (wanted > 0) cost -= wanted * log_score(i);
        }
        if (head.objectness) out[head.box_channels()] = weight * pull;
        return weight * cost;
    }

    DN_INLINE float box_loss(const AlignedLoss& rule, const BoxPair& pair, float weight, float* out) const {
        const Box box = pair.a;
        const float gap = atan2f(box.w, box.h) - atan2f(pair.b.w, pair.b.h);
        const float aspect = BoxPair::aspect_scale() * gap * gap, alpha = aspect / (1 - pair.iou() + aspect + 1e-6f);
        const float turn = alpha * 2 * BoxPair::aspect_scale() * gap / (box.w * box.w + box.h * box.h);
        const float pull = weight * rule.iou_normalizer;
        float cost = pull * (1 - pair.iou() + pair.distance2() / pair.diagonal2() + alpha * aspect);
        for (int axis = 0; axis < 2; ++axis) {
            const Extents &along = axis ? pair.y : pair.x, &across = axis ? pair.x : pair.y;
            const float step = stride(rule, axis), middle = (axis ? row : column) + .5f;
            float centre, size;
            diou_slope(pair, along, across, axis ? box.y - pair.b.y : box.x - pair.b.x, centre, size);
            size += turn * (axis ? -box.w : box.h);
            if (head.bins) {
                const float share = weight * rule.dfl_normalizer / 4;
                cost += side_loss(axis, middle - along.low_b / step, pull * step * (size - centre / 2), share, out);
                cost += side_loss(2 + axis, along.high_b / step - middle, pull * step * (size + centre / 2), share, out);
            } else {
                out[axis] = pull * centre * step;
                out[2 + axis] = pull * size * step * expf(within(in[2 + axis], 10));
            }
        }
        return cost;
    }

  private:
    AnchorFree head;
    const float* in;
    int row, column, grid_w, grid_h;

    DN_INLINE float stride(const AlignedLoss& rule, int axis) const {
        return axis ? float(rule.net_h) / grid_h : float(rule.net_w) / grid_w;
    }
    DN_INLINE Bins bins(int side) const { return Bins(in + side * head.bins, head.bins); }

    DN_INLINE Box box_in_cells(float log_limit) const {
        if (!head.bins) return {column + in[0], row + in[1], expf(within(in[2], log_limit)), expf(within(in[3], log_limit))};
        const float left = bins(0).mean, top = bins(1).mean, right = bins(2).mean, bottom = bins(3).mean;
        return {column + .5f + (right - left) / 2, row + .5f + (bottom - top) / 2, left + right, top + bottom};
    }

    // DFL shares the true distance between the two bins round it. `by_mean` is CIoU's slope.
    DN_INLINE float side_loss(int side, float distance, float by_mean, float weight, float* out) const {
        const Bins own = bins(side);
        distance = least(most(distance, 0.f), head.bins - 1.f);
        const int below = least(int(distance), head.bins - 2);
        const float upper = distance - below;
        for (int i = 0; i < head.bins; ++i) {
            const float chance = own.chance(i), wanted = most(1 - fabsf(distance - i), 0.f);
            out[side * head.bins + i] = by_mean * chance * (i - own.mean) + weight * (chance - wanted);
        }
        return weight * ((1 - upper) * own.surprise(below) + upper * own.surprise(below + 1));
    }
};

}  // namespace dn::DN_TARGET
