// Borrowed memory, as kernels see it. torch owns every tensor.
#pragma once

#include <cstdint>
#include <tuple>

#ifdef __CUDACC__
#define DN_INLINE __host__ __device__ __forceinline__
#else
#define DN_INLINE inline __attribute__((always_inline))
#endif

// Lists a struct's members in the order of the Python tuple that it is filled from.
#define DN_FIELDS(...) \
    auto fields() { return std::tie(__VA_ARGS__); }

namespace dn {

enum class Dtype { f32, bf16, u8, i16, i32, i64, f16 };

// The upper half of a float.
struct bf16 {
    uint16_t bits;
};

// IEEE half precision, which only the CUDA kernels take.
struct f16 {
    uint16_t bits;
};

// An NHWC tensor. Pixels are `stride` elements apart, so a view can be some channels of a wider
// tensor. A u8 view is an image: it reads as byte / 255.
struct View {
    void* data = nullptr;
    Dtype dtype = Dtype::f32;
    int n = 0, h = 0, w = 0, c = 0;
    int64_t stride = 0;

    DN_INLINE explicit operator bool() const { return data != nullptr; }
    DN_INLINE int64_t pixels() const { return int64_t(n) * h * w; }
    DN_INLINE int64_t size() const { return pixels() * c; }
    DN_INLINE int64_t pixel(int image, int y, int x) const { return (int64_t(image) * h + y) * w + x; }
    template <class T>
    DN_INLINE T* at(int64_t pixel) const {
        return static_cast<T*>(data) + pixel * stride;
    }
};

// A contiguous tensor of any shape.
template <class T>
struct Span {
    T* data = nullptr;
    int64_t size = 0;

    DN_INLINE explicit operator bool() const { return size > 0; }
    DN_INLINE T& operator[](int64_t i) const { return data[i]; }
};

template <class T>
DN_INLINE T least(T a, T b) {
    return a < b ? a : b;
}

template <class T>
DN_INLINE T most(T a, T b) {
    return a > b ? a : b;
}

DN_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
DN_INLINE int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
DN_INLINE int floor_div(int a, int b) { return a >= 0 ? a / b : -((b - 1 - a) / b); }

}  // namespace dn
