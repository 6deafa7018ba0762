// The SGD step of math/sgd.h over all parameters in one launch. Reads and writes three floats for each.
#include "cuda/element.cuh"
#include "math/sgd.h"

namespace dn::DN_TARGET {
namespace {

struct Update {
    Sgd step;
    Span<float> parameters, gradients, velocities;
    __device__ void operator()(int64_t i) const {
        sgd_update(step, step.rate[0], i < step.decayed ? step.decay : 0, gradients[i], velocities[i], parameters[i]);
        gradients[i] = 0;
    }
};

}  // namespace

void sgd(const Launch& launch, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities) {
    each_index(launch, parameters.size, Update{step, parameters, gradients, velocities});
}

}  // namespace dn::DN_TARGET
