// The yolo and region heads, through cpu/heads.h.
#include "cpu/heads.h"

#include "math/region.h"
#include "math/yolo.h"

namespace dn::DN_TARGET {

void yolo_decode(const Launch& launch, const View& x, const Yolo& head, const View& out) {
    decode<YoloSlot>(launch, x, head, out);
}

void region_decode(const Launch& launch, const View& x, const Region& head, const View& out) {
    decode<RegionSlot>(launch, x, head, out);
}

void yolo_loss(const Launch& launch, const View& x, const Yolo& head, const Truths& truths, const View& dx,
               const Span<float>& cost) {
    loss<YoloSlot>(launch, x, head, truths, dx, cost[0]);
}

void region_loss(const Launch& launch, const View& x, const Region& head, const Truths& truths, const View& dx,
                 const Span<float>& cost) {
    loss<RegionSlot>(launch, x, head, truths, dx, cost[0]);
}

}  // namespace dn::DN_TARGET
