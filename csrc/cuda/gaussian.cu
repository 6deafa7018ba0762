// The Gaussian_yolo head: the slots of math/gaussian.h, run as those of the other heads are.
#include "math/gaussian.h"

#include "cuda/heads.cuh"

namespace dn::DN_TARGET {

void gaussian_decode(const Launch& launch, const View& x, const Gaussian& head, const View& out) {
    each_index(launch, Slot::count(x, head.classes), Decode<GaussianSlot, Gaussian>{x, out, head});
}

void gaussian_loss(const Launch& launch, const View& x, const Gaussian& head, const Truths& truths, const View& dx,
                   const Span<float>& cost) {
    loss<GaussianSlot>(launch, x, head, truths, dx, cost);
}

}  // namespace dn::DN_TARGET
