// The loss of a [yolo] head with loss=quality: the slots of math/quality.h, through cpu/heads.h.
#include "math/quality.h"

#include "cpu/heads.h"

namespace dn::DN_TARGET {

void quality_loss(const Launch& launch, const View& x, const Quality& head, const Truths& truths, const View& dx,
                  const Span<float>& cost) {
    loss<QualitySlot>(launch, x, head, truths, dx, cost[0]);
}

}  // namespace dn::DN_TARGET
