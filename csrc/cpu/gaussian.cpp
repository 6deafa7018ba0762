// The Gaussian_yolo head: the slots of math/gaussian.h, run as those of the other heads are.
#include "math/gaussian.h"

#include "cpu/heads.h"

namespace dn::DN_TARGET {

void gaussian_decode(const Launch& launch, const View& x, const Gaussian& head, const View& out) {
    decode<GaussianSlot>(launch, x, head, out);
}

void gaussian_loss(const Launch& launch, const View& x, const Gaussian& head, const Truths& truths, const View& dx,
                   const Span<float>& cost) {
    loss<GaussianSlot>(launch, x, head, truths, dx, cost[0]);
}

}  // namespace dn::DN_TARGET
