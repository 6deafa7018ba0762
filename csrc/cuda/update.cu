// The steps of math/update.h over all parameters in one launch. For each, SGD reads and writes three
// floats, and Adam four.
#include "cuda/element.cuh"
#include "math/update.h"

namespace dn::DN_TARGET {
namespace {

struct SgdStep {
    Sgd step;
    Span<float> parameters, gradients, velocities;
    __device__ void operator()(int64_t i) const {
        const SgdUpdate update(step, i < step.decayed);
        if (update.factor != 0) update(gradients[i], velocities[i], parameters[i]);
        gradients[i] = 0;
    }
};

struct AdamStep {
    Adam step;
    Span<float> parameters, gradients, velocities, squares;
    __device__ void operator()(int64_t i) const {
        const AdamUpdate update(step, i < step.decayed);
        if (update.factor != 0) update(gradients[i], velocities[i], squares[i], parameters[i]);
        gradients[i] = 0;
    }
};

}  // namespace

void sgd(const Launch& launch, const Sgd& step, const Span<float>& parameters, const Span<float>& gradients,
         const Span<float>& velocities) {
    each_index(launch, parameters.size, SgdStep{step, parameters, gradients, velocities});
}

void adam(const Launch& launch, const Adam& step, const Span<float>& parameters, const Span<float>& gradients,
          const Span<float>& velocities, const Span<float>& squares) {
    each_index(launch, parameters.size, AdamStep{step, parameters, gradients, velocities, squares});
}

}  // namespace dn::DN_TARGET
