// Pixel arithmetic in 32 bits and without division, which a GPU does in software.
#pragma once

#include "cuda/element.cuh"

namespace dn::DN_TARGET {

// The limit leaves room for a loop's last step past the end.
inline int pixel_count(const View& view) {
    if (view.pixels() > 2'000'000'000) throw std::length_error("a tensor has too many pixels for the CUDA kernels");
    return int(view.pixels());
}

// Divides numbers from 0 to 2^31 - 1 with a multiplication and a shift (Granlund and Montgomery).
struct Divisor {
    int value = 1;
    uint32_t multiplier = 1, shift = 0;

    Divisor() = default;
    explicit Divisor(int divisor) : value(divisor) {
        while ((int64_t(1) << shift) < divisor) ++shift;
        multiplier = uint32_t((((uint64_t(1) << shift) - divisor) << 32) / divisor + 1);
    }
    __device__ __forceinline__ int quotient(int n) const { return int((uint32_t(uint64_t(uint32_t(n)) * multiplier >> 32) + n) >> shift); }

    // Takes the lowest digit off a number in this base.
    __device__ __forceinline__ int take_digit(int& n) const {
        const int rest = quotient(n), digit = n - rest * value;
        n = rest;
        return digit;
    }
};

__device__ __forceinline__ Position position(const Divisor& height, const Divisor& width, int pixel) {
    const int x = width.take_digit(pixel), y = height.take_digit(pixel);
    return {pixel, y, x};
}

struct Grid {
    Divisor height, width;

    explicit Grid(const View& view) : height(view.h), width(view.w) {}
    __device__ __forceinline__ Position operator()(int pixel) const { return position(height, width, pixel); }
};

__device__ __forceinline__ int pixel_at(const View& view, int image, int y, int x) { return (image * view.h + y) * view.w + x; }

}  // namespace dn::DN_TARGET
