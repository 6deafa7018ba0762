// y = x / (1 - p) where the mask keeps it, NHWC. The mask is a hash (math/dropout.h) and is never
// stored: one read and one write.
#include "cuda/element.cuh"
#include "math/dropout.h"

namespace dn::DN_TARGET {
namespace {

struct Dropped {
    Source x;
    float probability;
    int layer;
    Clock clock;
    __device__ float operator()(int64_t pixel, int c) const {
        const int image = position(x.values, pixel).image;
        const uint32_t element = uint32_t((pixel - x.values.pixel(image, 0, 0)) * x.values.c + c);
        const bool kept = dropout_draw(dropout_key(clock, image, layer), element) >= dropout_threshold(probability);
        return kept ? read(x, pixel, c) * (1 / (1 - probability)) : 0;
    }
};

}  // namespace

void dropout(const Launch& launch, const Source& x, float probability, int layer, const Clock& clock, const View& y) {
    fill(launch, y, Dropped{x, probability, layer, clock});
}

}  // namespace dn::DN_TARGET
