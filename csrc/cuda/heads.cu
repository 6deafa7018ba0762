// The yolo and region heads, through cuda/heads.cuh.
#include "cuda/heads.cuh"
#include "math/region.h"
#include "math/yolo.h"

namespace dn::DN_TARGET {

void yolo_decode(const Launch& launch, const View& x, const Yolo& head, const View& out) {
    each_index(launch, Slot::count(x, head.classes), Decode<YoloSlot, Yolo>{x, out, head});
}

void region_decode(const Launch& launch, const View& x, const Region& head, const View& out) {
    each_index(launch, Slot::count(x, head.classes), Decode<RegionSlot, Region>{x, out, head});
}

void yolo_loss(const Launch& launch, const View& x, const Yolo& head, const Truths& truths, const View& dx, const Span<float>& cost) {
    loss<YoloSlot>(launch, x, head, truths, dx, cost);
}

void region_loss(const Launch& launch, const View& x, const Region& head, const Truths& truths, const View& dx,
                 const Span<float>& cost) {
    loss<RegionSlot>(launch, x, head, truths, dx, cost);
}

}  // namespace dn::DN_TARGET
