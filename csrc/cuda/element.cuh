// Single elements of views and sources, and the kernel that gives each element a thread.
// Neighbouring threads take neighbouring channels, so NHWC accesses coalesce.
#pragma once

#include "cuda/intrinsics.cuh"
#include "math/activation.h"
#include "math/norm.h"

namespace dn::DN_TARGET {

constexpr int THREADS = 256;

__device__ __forceinline__ float read(const View& view, int64_t pixel, int c) {
    if (view.dtype == Dtype::f32) return view.at<float>(pixel)[c];
    if (view.dtype == Dtype::u8) return view.at<uint8_t>(pixel)[c] / 255.f;
    if (view.dtype == Dtype::f16) return from_f16(view.at<f16>(pixel)[c].bits);
    return __uint_as_float(uint32_t(view.at<bf16>(pixel)[c].bits) << 16);
}

__device__ __forceinline__ void write(const View& view, int64_t pixel, int c, float value) {
    if (view.dtype == Dtype::f32) {
        view.at<float>(pixel)[c] = value;
    } else if (view.dtype == Dtype::f16) {
        view.at<f16>(pixel)[c].bits = to_f16(value);
    } else {
        view.at<bf16>(pixel)[c].bits = uint16_t(to_bf16_pair(value, 0));
    }
}

struct Activate {
    float x;
    template <class Act>
    DN_INLINE float operator()(Act act) const {
        return act.value(x);
    }
};

struct Differentiate {
    float x, dy;
    template <class Act>
    DN_INLINE float operator()(Act act) const {
        return act.backward(x, dy);
    }
};

// 64-bit division is a long subroutine on a GPU, and nearly every index fits in 32 bits.
__device__ __forceinline__ int64_t quotient(int64_t a, int64_t b) { return (a | b) >> 32 ? a / b : int64_t(uint32_t(a) / uint32_t(b)); }

// Which of its table's groups a pixel of a source is in.
__device__ __forceinline__ int group_of(const Source& source, int64_t pixel) {
    const View& values = source.values;
    return source.table.n > 1 ? int(quotient(pixel, int64_t(values.n / source.table.n) * values.h * values.w)) : 0;
}

// dy times the activation's derivative.
__device__ __forceinline__ float activation_gradient(const Source& dz, int64_t pixel, int c, int group, float z) {
    const float x = entry(dz.table, GAIN, c, group) * z + entry(dz.table, SHIFT, c, group), dy = read(dz.gradient, pixel, c);
    return with_activation(dz.activation, Differentiate{x, dy});
}

__device__ __forceinline__ float read(const Source& source, int64_t pixel, int c) {
    const float z = read(source.values, pixel, c);
    const View& table = source.table;
    if (!table) return z;
    const int group = group_of(source, pixel);
    if (source.gradient)
        return entry(table, GAIN, c, group) * activation_gradient(source, pixel, c, group, z) +
               (entry(table, SLOPE, c, group) * z + entry(table, OFFSET, c, group));
    const float x = entry(table, GAIN, c, group) * z + entry(table, SHIFT, c, group);
    return with_activation(source.activation, Activate{x});
}

struct Position {
    int image, y, x;
};

__device__ __forceinline__ Position position(const View& view, int64_t pixel) {
    const int64_t line = quotient(pixel, view.w), image = quotient(line, view.h);
    return {int(image), int(line - image * view.h), int(pixel - line * view.w)};
}

__device__ __forceinline__ bool inside(const View& view, int y, int x) { return y >= 0 && y < view.h && x >= 0 && x < view.w; }

template <class Body>
__global__ void __launch_bounds__(THREADS) each_index_kernel(int64_t count, Body body) {
    for (int64_t i = int64_t(blockIdx.x) * THREADS + threadIdx.x; i < count; i += int64_t(gridDim.x) * THREADS) body(i);
}

// Calls body(i) for each i below `count`.
template <class Body>
void each_index(const Launch& launch, int64_t count, Body body) {
    run(launch, each_index_kernel<Body>, dim3(unsigned(least<int64_t>(ceil_div(count, THREADS), 1 << 16))), THREADS, count, body);
}

template <class Value>
struct Fill {
    View out;
    Value value;
    __device__ void operator()(int64_t i) const {
        const int64_t pixel = quotient(i, out.c);
        const int c = int(i - pixel * out.c);
        write(out, pixel, c, value(pixel, c));
    }
};

// out(pixel, c) = value(pixel, c)
template <class Value>
void fill(const Launch& launch, const View& out, Value value) {
    each_index(launch, out.size(), Fill<Value>{out, value});
}

}  // namespace dn::DN_TARGET
