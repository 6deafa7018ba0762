// The loss of a [yolo] head with loss=quality: the slots of math/quality.h, through cuda/heads.cuh.
#include "math/quality.h"

#include "cuda/heads.cuh"

namespace dn::DN_TARGET {

void quality_loss(const Launch& launch, const View& x, const Quality& head, const Truths& truths, const View& dx,
                  const Span<float>& cost) {
    loss<QualitySlot>(launch, x, head, truths, dx, cost);
}

}  // namespace dn::DN_TARGET
