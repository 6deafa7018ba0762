// The dropout mask: a hash of the seed, the image's number in the run, the layer and the element.
#pragma once

#include "core/params.h"

namespace dn::DN_TARGET {

// For a uint32_t or a vector of them.
template <class U>
DN_INLINE U scramble(U x) {
    x = (x ^ (x >> 16)) * 0x21f0aaadu;
    return (x ^ (x >> 15)) * 0x735a2d97u;
}

DN_INLINE uint32_t dropout_key(const Clock& clock, int image, int layer) {
    const uint32_t run = scramble(uint32_t(clock[SEED]));
    return scramble(scramble(run + uint32_t(clock[IMAGES_BEFORE] + image)) + uint32_t(layer));
}

// 24 random bits for an element of an image, counted in NHWC order.
template <class U>
DN_INLINE U dropout_draw(uint32_t key, U element) {
    return scramble(element * 0x9e3779b1u + key) >> 8;
}

// An element is kept if its draw is at least this.
DN_INLINE uint32_t dropout_threshold(float probability) { return uint32_t(probability * 16777216.f); }

}  // namespace dn::DN_TARGET
