// Task-aligned assignment over all scales, from Feng et al. 2021 (TOOD, arXiv:2108.07755).
//   1. Each cell predicts its box.
//   2. Each labelled box picks, of the cells whose centres it holds, the top_k by their alignment,
//      score^score_power IoU^iou_power. That is kept as a logarithm, since it would underflow.
//   3. A cell that several boxes pick goes to the one with which it has the best IoU.
//   4. A box's cells get their alignments as targets, scaled so that the largest is their best IoU.
//   5. The loss of a group of images is divided by the mean sum of an image's targets, if that is over 1.
// Three rules see that a box is taught even if it is narrower than a cell: it looks for cells in an
// area of least_w by least_h, it comes first in step 3, and its largest target is at least LEAST_TARGET.
#pragma once

#include "math/anchor_free.h"

namespace dn::DN_TARGET {

constexpr float LEAST_TARGET = .1f, LEAST_IOU = 1e-9f;
constexpr int NOBODY = -1;

struct CellState {
    Box box;
    int owner;    // among its image's boxes
    float claim;  // the strength of the owner's
    float target, cost;
};

struct Pick {
    int cell;  // among its image's, scale after scale
    float alignment, iou;

    static DN_INLINE Pick none() { return {NOBODY, -INFINITY, 0}; }
    DN_INLINE bool beats(const Pick& other) const {
        return alignment > other.alignment || (alignment == other.alignment && cell < other.cell);
    }
};

static_assert(sizeof(CellState) == CELL_FLOATS * sizeof(float) && sizeof(Pick) == PICK_FLOATS * sizeof(float));

// The cells along one axis whose centres are within a box.
struct CellRange {
    int first, count;

    DN_INLINE CellRange(float centre, float size, int cells) {
        const auto next = [=](float edge) { return int(least(most(ceilf(edge * cells - .5f), 0.f), float(cells))); };
        first = next(centre - size / 2);
        count = most(next(centre + size / 2) - first, 0);
    }
};

// A cell's `index` counts over all images. Each step's calls are independent, and write only their own results.
struct Assignment {
    Scales scales;
    AlignedLoss rule;
    Truths truths;
    CellState* states;
    Pick* all_picks;
    int images, cells = 0;  // of each image

    Assignment(const Scales& heads, const AlignedLoss& loss, const Truths& boxes, const Span<float>& cell_floats,
               const Span<float>& pick_floats)
        : scales(heads), rule(loss), truths(boxes), states(reinterpret_cast<CellState*>(cell_floats.data)),
          all_picks(reinterpret_cast<Pick*>(pick_floats.data)), images(heads.items[0].x.n) {
        for (int i = 0; i < scales.size; ++i) cells += scales.items[i].x.h * scales.items[i].x.w;
    }

    struct Located {
        Cell cell;
        float* gradient;
    };

    DN_INLINE Located locate(int index) const {
        const int image = index / cells;
        int place = index % cells, i = 0;
        for (; place >= scales.items[i].x.h * scales.items[i].x.w; ++i) place -= scales.items[i].x.h * scales.items[i].x.w;
        const Scale& scale = scales.items[i];
        const int row = place / scale.x.w, column = place % scale.x.w;
        return {Cell(rule.head, scale.x, image, row, column), scale.dx.at<float>(scale.dx.pixel(image, row, column))};
    }

    DN_INLINE Pick* picks_of(const ImageTruths& own, int t) const {
        return all_picks + ((own.rows - truths.boxes.data) / 5 + t) * rule.top_k;
    }

    DN_INLINE void predict(int index) const { states[index] = {locate(index).cell.predicted(rule), NOBODY, -1, 0, 0}; }

    // Fills `best` with top_k picks, the best first, from every `step`th of the box's cells.
    DN_INLINE void pick(int image, const ImageTruths& own, int t, int first, int step, Pick* best) const {
        const Box truth = own.box(t), wanted = in_pixels(truth);
        const int label = own.label(t, rule.head.classes), last = rule.top_k - 1;
        for (int k = 0; k <= last; ++k) best[k] = Pick::none();
        for (int i = 0, before = 0; i < scales.size; ++i) {
            const View& x = scales.items[i].x;
            const CellRange columns(truth.x, most(truth.w, rule.least_w), x.w), rows(truth.y, most(truth.h, rule.least_h), x.h);
            for (int n = first; n < rows.count * columns.count; n += step) {
                const int row = rows.first + n / columns.count, column = columns.first + n % columns.count;
                Pick next{before + row * x.w + column, 0, 0};
                next.iou = most(BoxPair(states[image * cells + next.cell].box, wanted).iou(), LEAST_IOU);
                next.alignment = rule.iou_power * logf(next.iou);
                if (!next.beats(best[last])) continue;  // whatever its score
                next.alignment += rule.score_power * Cell(rule.head, x, image, row, column).log_score(label);
                if (!next.beats(best[last])) continue;
                int k = last;
                for (; k > 0 && next.beats(best[k - 1]); --k) best[k] = best[k - 1];
                best[k] = next;
            }
            before += x.h * x.w;
        }
    }

    // A cell must get its offers in the order of the boxes.
    DN_INLINE void offer(CellState& state, const ImageTruths& own, int t, const Pick& picked) const {
        const Box truth = own.box(t);
        const float claim = picked.iou + (truth.w < rule.least_w || truth.h < rule.least_h);
        if (claim > state.claim) state.claim = claim, state.owner = t;
    }

    DN_INLINE void set_targets(int image, const ImageTruths& own, int t) const {
        const Pick* picks = picks_of(own, t);
        CellState* of_image = states + image * cells;
        const auto is_won = [&](int k) { return picks[k].cell != NOBODY && of_image[picks[k].cell].owner == t; };
        float alignment = -INFINITY, iou = LEAST_TARGET;
        for (int k = 0; k < rule.top_k; ++k)
            if (is_won(k)) alignment = most(alignment, picks[k].alignment), iou = most(iou, picks[k].iou);
        for (int k = 0; k < rule.top_k; ++k)
            if (is_won(k)) of_image[picks[k].cell].target = iou * expf(picks[k].alignment - alignment);
    }

    static DN_INLINE float factor(float targets, int group_images) { return group_images / most(targets, float(group_images)); }

    DN_INLINE void learn(int index, float weight) const {
        const Located at = locate(index);
        CellState& state = states[index];
        int label = NOBODY;
        if (state.owner == NOBODY) {
            for (int i = 0; i < rule.head.box_channels(); ++i) at.gradient[i] = 0;
        } else {
            const ImageTruths own(truths, index / cells);
            label = own.label(state.owner, rule.head.classes);
            state.cost = at.cell.box_loss(rule, BoxPair(state.box, in_pixels(own.box(state.owner))), weight * state.target, at.gradient);
        }
        state.cost += at.cell.score_loss(label, state.target, weight * rule.cls_normalizer, at.gradient);
    }

    DN_INLINE Box in_pixels(Box box) const { return {box.x * rule.net_w, box.y * rule.net_h, box.w * rule.net_w, box.h * rule.net_h}; }
};

}  // namespace dn::DN_TARGET
