// A head's boxes over a threshold, by the slots of math/. A score is objectness times a probability,
// so most slots are passed over on their objectness and their best class, and are never decoded.
#include "engine/epilogue.h"
#include "math/anchor_free.h"
#include "math/gaussian.h"
#include "math/region.h"
#include "math/yolo.h"

namespace dn::DN_TARGET::engine {
namespace {

float largest(const float* values, int count) {
    float best = values[0];
    int i = 0;
    if (count >= LANES) {
        Vec lanes = load(values);
        for (i = LANES; i + LANES <= count; i += LANES) lanes = most(lanes, load(values + i));
        for (int lane = 0; lane < LANES; ++lane) best = most(best, lanes[lane]);
    }
    for (; i < count; ++i) best = most(best, values[i]);
    return best;
}

// Whether no score of a slot can be over the threshold, or the best so far.
bool is_hopeless(const HeadOutput& head, const float* in, float thresh, bool by_objectness, float best) {
    const auto is_low = [=](float bound) { return bound <= thresh && bound < best; };
    if (head.kind == HeadKind::gaussian) return is_low(logistic(in[8]));
    const bool is_yolo = head.kind == HeadKind::yolo;
    const float objectness = is_yolo && head.new_coords ? in[4] : logistic(in[4]);
    if (by_objectness || (!is_yolo && head.softmax)) return is_low(objectness);
    // These heads take the classes' inputs as they are, and nothing holds those below 1.
    if (!is_yolo || head.new_coords) return objectness >= 0 && is_low(objectness * largest(in + 5, head.classes));
    return is_low(objectness) || is_low(objectness * logistic(largest(in + 5, head.classes)));
}

void take(const float* decoded, const float* scores, int count, float thresh, Candidates& found) {
    for (int label = 0; label < count; ++label) {
        const float score = scores[label];
        if (score > found.best_score || (score == found.best_score && label < found.best_class) || (score != score && found.best_score == found.best_score)) {
            found.best_score = score;
            found.best_class = label;
        }
        if (!(score > thresh)) continue;
        found.boxes.insert(found.boxes.end(), decoded, decoded + 4);
        found.scores.push_back(score);
        found.classes.push_back(label);
    }
}

template <class HeadSlot, class Parameters>
void scan(const HeadOutput& head, const Parameters& parameters, float thresh, bool by_objectness, Candidates& found) {
    const int length = head.slot_length(), anchors = head.x.c / length;
    const Floats decoded = Floats::unset(length);
    for (int64_t pixel = 0; pixel < head.x.pixels(); ++pixel)
        for (int anchor = 0; anchor < anchors; ++anchor) {
            if (is_hopeless(head, head.x.at<float>(pixel) + anchor * length, thresh, by_objectness, found.best_score)) continue;
            Slot slot(head.x, head.x, length - 5, pixel * anchors + anchor);
            slot.out = decoded.data();
            HeadSlot(parameters, slot).decode();
            take(decoded.data(), &decoded[by_objectness ? 4 : 5], by_objectness ? 1 : head.classes, thresh, found);
        }
}

float best_probability(const AnchorFree& head, const float* in) { return logistic(largest(in + head.first_class(), head.classes)); }

void scan_cells(const View& x, const AnchorFree& head, const float* bounds, float floor, float thresh, bool by_objectness, Candidates& found) {
    const Floats decoded = Floats::unset(5 + head.classes);
    for (int64_t pixel = 0; pixel < x.pixels(); ++pixel) {
        if (bounds[pixel] <= floor) continue;
        if (head.objectness && !by_objectness) {
            const float score = bounds[pixel] * best_probability(head, x.at<float>(pixel));
            if (score <= thresh && score < found.best_score) continue;
        }
        Cell(head, x, pixel).decode(decoded.data());
        take(decoded.data(), &decoded[by_objectness ? 4 : 5], by_objectness ? 1 : head.classes, thresh, found);
    }
}

}  // namespace

void bound_cells(const HeadOutput& output, float* bounds) {
    [[maybe_unused]] const FlushDenormals flush;
    const AnchorFree& head = output.anchor_free;
    for (int64_t pixel = 0; pixel < output.x.pixels(); ++pixel) {
        const float* in = output.x.at<float>(pixel);
        bounds[pixel] = head.objectness ? logistic(in[head.box_channels()]) : best_probability(head, in);
    }
}

void add_candidates(const HeadOutput& head, const float* bounds, float floor, float thresh, bool by_objectness, Candidates& found) {
    [[maybe_unused]] const FlushDenormals flush;
    if (head.kind == HeadKind::anchor_free) return scan_cells(head.x, head.anchor_free, bounds, floor, thresh, by_objectness, found);
    if (head.kind == HeadKind::region) {
        Region region{};
        region.anchors = head.anchors;
        region.classes = head.classes;
        region.softmax = head.softmax;
        return scan<RegionSlot>(head, region, thresh, by_objectness, found);
    }
    Yolo yolo{};
    yolo.anchors = head.anchors;
    yolo.mask = head.mask;
    yolo.net_w = head.net_w;
    yolo.net_h = head.net_h;
    yolo.classes = head.classes;
    yolo.scale_x_y = head.scale_x_y;
    yolo.new_coords = head.new_coords;
    if (head.kind == HeadKind::yolo) return scan<YoloSlot>(head, yolo, thresh, by_objectness, found);
    scan<GaussianSlot>(head, Gaussian{yolo, head.slot_length() - 5, 0}, thresh, by_objectness, found);
}

}  // namespace dn::DN_TARGET::engine
