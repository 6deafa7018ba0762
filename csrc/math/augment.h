// Augmentation's pixels: bilinear resampling, then Darknet's change of hue, saturation and exposure.
// Resampling is in whole numbers, so every target gives the same bytes. Colours may differ by one level.
#pragma once

#include <math.h>

#include "ops/augment.h"

namespace dn::DN_TARGET {

// As many bits as x86's product of bytes takes.
constexpr int WEIGHT_BITS = 7, WHOLE_WEIGHT = 1 << WEIGHT_BITS;

// Two neighbouring pixels along an axis. They run from -1 to the image's size + 1, and outside it read `fill`.
struct Taps {
    int first;
    int weight;  // of the second, out of WHOLE_WEIGHT
};

// For the patch's pixel number `index` along the image's `axis`. A crop's edge repeats, as in cv2.resize.
DN_INLINE Taps taps_at(const Patch& patch, int axis, int index) {
    constexpr int DROPPED = POSITION_BITS - WEIGHT_BITS;
    const int64_t exact = patch.origin[axis] + patch.step[axis] * index;
    int64_t position = (exact + (1 << (DROPPED - 1))) >> DROPPED;
    position = least(most(position, int64_t(patch.low[axis]) * WHOLE_WEIGHT), int64_t(patch.high[axis]) * WHOLE_WEIGHT);
    position = least(most(position, int64_t(-WHOLE_WEIGHT)), int64_t(patch.size[axis]) * WHOLE_WEIGHT);
    return {int(position >> WEIGHT_BITS), int(position & (WHOLE_WEIGHT - 1))};
}

// From two bytes to the nearest byte between them, for unsigned numbers of 16 bits or more, or vectors
// of those. An image is mixed down its y axis first, and then along x.
template <class U, class W>
DN_INLINE U mix(U first, U second, W weight) {
    return (first * (W(WHOLE_WEIGHT - weight)) + second * weight + WHOLE_WEIGHT / 2) >> WEIGHT_BITS;
}

DN_INLINE uint8_t average(uint8_t first, uint8_t second) { return uint8_t((first + second + 1) >> 1); }

// With nothing to change there is no round trip through HSV.
DN_INLINE bool recolours(const Patch& patch) { return patch.hue != 0 || patch.saturation != 1 || patch.exposure != 1; }

// Specialised for vectors in cpu/augment.cpp.
template <class F>
struct Real {
    static DN_INLINE F min(F a, F b) { return fminf(a, b); }
    static DN_INLINE F max(F a, F b) { return fmaxf(a, b); }
    static DN_INLINE F abs(F x) { return fabsf(x); }
};

// Works on floats or vectors of floats, from 0 to 255.
template <class F>
class Recolouring {
  public:
    DN_INLINE explicit Recolouring(const Patch& patch)
        : turn(sixths(patch.hue) - 3.f - F{}), inverse_saturation(1 / patch.saturation - F{}), exposure(patch.exposure - F{}) {}

    DN_INLINE F expose(F value) const { return R::min(value * exposure, 255.f - F{}); }

    // Hues are kept in sixths of a turn times the chroma, so that only the saturation needs a division.
    DN_INLINE void operator()(F& red, F& green, F& blue) const {
        const F value = R::max(R::max(red, green), blue);
        const F chroma = value - R::min(R::min(red, green), blue);
        const F new_value = expose(value);
        // The new chroma over the old. The saturation stops at 1, and black stays finite.
        const F gain = new_value / R::max(value * inverse_saturation + 1e-9f, chroma);

        const F twice = chroma + chroma;
        const F from_red = red == value ? green - blue : green == value ? blue - red + twice : red - green + 4.f * chroma;
        const F turned = from_red + turn * chroma;
        const F from_cyan = turned - (turned > twice + chroma ? 6.f * chroma : F{});

        // A channel is the value within a sixth of a turn of its own hue, and a chroma less from two sixths on.
        red = new_value - gain * up_to(twice - R::abs(from_cyan), chroma);
        green = new_value - gain * up_to(R::abs(from_cyan + chroma) - chroma, chroma);
        blue = new_value - gain * up_to(R::abs(from_cyan - chroma) - chroma, chroma);
    }

  private:
    using R = Real<F>;
    F turn, inverse_saturation, exposure;

    static DN_INLINE F up_to(F x, F limit) { return R::min(R::max(x, F{}), limit); }
    // From 1 to 7, so that a turned hue can only wrap downwards.
    static DN_INLINE float sixths(float turns) { return 6 * (turns - floorf(turns - 1 / 6.f)); }
};

// Whether a patch stays inside its pool and the output.
DN_INLINE bool is_in_bounds(const Patch& patch, const Span<const uint8_t>& pool, const View& out) {
    const bool has_size = patch.size[0] > 0 && patch.size[1] > 0 && patch.size[0] < INT32_MAX / 4;
    if (!has_size || patch.offset < 0 || patch.offset > pool.size) return false;
    const bool is_in_pool = int64_t(patch.size[0]) * out.c * patch.size[1] <= pool.size - patch.offset;
    const bool is_across = 0 <= patch.start[0] && patch.start[0] <= patch.stop[0] && patch.stop[0] <= out.w;
    const bool is_down = 0 <= patch.start[1] && patch.start[1] <= patch.stop[1] && patch.stop[1] <= out.h;
    return is_in_pool && is_across && is_down;
}

// Absent if there is no such pool. A loop, since a GPU would copy the array to index it.
DN_INLINE Span<const uint8_t> pool_of(const Pools& pools, const Patch& patch) {
    Span<const uint8_t> pool;
    for (int i = 0; i < Pools::COUNT; ++i)
        if (patch.pool == i) pool = pools.of[i];
    return pool;
}

}  // namespace dn::DN_TARGET
