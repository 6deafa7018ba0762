// The anchor-free head, NHWC in fp32: threads share out the steps of math/assignment.h. The loss reads
// the heads' inputs once and writes their gradients once. Its bits do not depend on the thread count.
#include "cpu/parallel.h"
#include "cpu/vec.h"
#include "math/assignment.h"

namespace dn::DN_TARGET {
namespace {

void assign(const Assignment& task, int image) {
    const ImageTruths own(task.truths, image);
    for (int t = 0; t < own.count; ++t) {
        Pick* picks = task.picks_of(own, t);
        task.pick(image, own, t, 0, 1, picks);
        for (int k = 0; k < task.rule.top_k && picks[k].cell != NOBODY; ++k)
            task.offer(task.states[image * task.cells + picks[k].cell], own, t, picks[k]);
    }
    for (int t = 0; t < own.count; ++t) task.set_targets(image, own, t);
}

// Assignment::learn in vectors, for a cell without a box. It gives up unless every score is faint.
bool learn_background(const Assignment& task, int index, float weight) {
    const AnchorFree& head = task.rule.head;
    const Assignment::Located at = task.locate(index);
    const Chance<float> objectness = at.cell.objectness();
    weight *= task.rule.cls_normalizer;
    Vec costs{}, pulls{};
    each_vector(head.classes, [&](int64_t i, int count) DN_LAMBDA {
        const Score<Vec> score(objectness, load(at.cell.class_logits() + i, count), 0);
        put(at.gradient + head.first_class() + i, weight * score.by_class, count);
        const Ints is_class = lane_numbers() < count;
        costs += is_class ? (score.value < FAINT ? faint_cost(score.value) : splat(INFINITY)) : Vec{};
        pulls += is_class ? score.by_objectness : Vec{};
    });
    float cost = 0, pull = 0;
    for (int lane = 0; lane < LANES; ++lane) cost += costs[lane], pull += pulls[lane];
    if (cost == INFINITY) return false;
    std::memset(at.gradient, 0, head.box_channels() * sizeof(float));
    if (head.objectness) at.gradient[head.box_channels()] = weight * pull;
    task.states[index].cost = weight * cost;
    return true;
}

float total(const Assignment& task, float CellState::* term) {
    double sum = 0;
    for (int i = 0; i < task.images * task.cells; ++i) sum += task.states[i].*term;
    return float(sum);
}

template <class Body>
void each(const Launch& launch, int64_t count, Body body) {
    parallel(launch, count, [&](int, int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) body(i);
    });
}

}  // namespace

void anchor_free_decode(const Launch& launch, const View& x, const AnchorFree& head, const View& out) {
    each(launch, x.pixels(), [&](int64_t pixel) { Cell(head, x, pixel).decode(out.at<float>(pixel)); });
}

void anchor_free_loss(const Launch& launch, const Scales& scales, const AlignedLoss& rule, const Truths& truths,
                      const Span<float>& cells, const Span<float>& picks, const Span<float>& cost) {
    const Assignment task(scales, rule, truths, cells, picks);
    each(launch, task.images * task.cells, [&](int index) { task.predict(index); });
    each(launch, task.images, [&](int image) { assign(task, image); });
    const float weight = Assignment::factor(total(task, &CellState::target), task.images);
    each(launch, task.images * task.cells, [&](int index) {
        if (task.states[index].owner != NOBODY || !learn_background(task, index, weight)) task.learn(index, weight);
    });
    cost[0] = total(task, &CellState::cost);
}

}  // namespace dn::DN_TARGET
