// A thread's share of a pixel: 16 bytes of neighbouring channels where the tensors allow it, else one channel.
// Loading and unpacking are apart, so that a thread can have several loads in flight.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "cuda/element.cuh"

#define DN_UNROLL _Pragma("unroll")

namespace dn::DN_TARGET {

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
    T values[N];
    __device__ __forceinline__ T& operator[](int i) { return values[i]; }
    __device__ __forceinline__ const T& operator[](int i) const { return values[i]; }
};

template <int N>
using Floats = Vector<float, N>;
using Words = Vector<uint32_t, 4>;

template <int N>
__device__ __forceinline__ Floats<N> load_floats(const float* from) {
    constexpr int PIECE = N < 4 ? N : 4;
    Floats<N> all;
    DN_UNROLL for (int i = 0; i < N; i += PIECE) {
        const auto piece = load_vector<Floats<PIECE>>(from + i);
        DN_UNROLL for (int j = 0; j < PIECE; ++j) all[i + j] = piece[j];
    }
    return all;
}

template <int N>
__device__ __forceinline__ void store_floats(float* to, const Floats<N>& all) {
    constexpr int PIECE = N < 4 ? N : 4;
    DN_UNROLL for (int i = 0; i < N; i += PIECE) {
        Floats<PIECE> piece;
        DN_UNROLL for (int j = 0; j < PIECE; ++j) piece[j] = all[i + j];
        store_vector(to + i, piece);
    }
}

template <class T>
struct Packed {
    static constexpr int N = 16 / sizeof(T);
    using Element = T;
    using Raw = Words;

    static __device__ __forceinline__ Raw load(const View& view, int pixel, int c) { return load_vector<Raw>(view.at<T>(pixel) + c); }
    static __device__ __forceinline__ void store(const View& view, int pixel, int c, Raw raw) { store_vector(view.at<T>(pixel) + c, raw); }

    static __device__ __forceinline__ Floats<N> unpack(const View&, Raw raw) {
        Floats<N> x;
        DN_UNROLL for (int i = 0; i < 4; ++i) {
            if constexpr (std::is_same_v<T, float>) {
                x[i] = __uint_as_float(raw[i]);
            } else if constexpr (std::is_same_v<T, bf16>) {
                x[2 * i] = __uint_as_float(raw[i] << 16);
                x[2 * i + 1] = __uint_as_float(raw[i] & 0xffff0000u);
            } else {
                x[2 * i] = from_f16(uint16_t(raw[i]));
                x[2 * i + 1] = from_f16(uint16_t(raw[i] >> 16));
            }
        }
        return x;
    }

    static __device__ __forceinline__ Raw pack(const View&, const Floats<N>& x) {
        Raw raw;
        DN_UNROLL for (int i = 0; i < 4; ++i) {
            if constexpr (std::is_same_v<T, float>)
                raw[i] = __float_as_uint(x[i]);
            else if constexpr (std::is_same_v<T, bf16>)
                raw[i] = to_bf16_pair(x[2 * i], x[2 * i + 1]);
            else
                raw[i] = to_f16_pair(x[2 * i], x[2 * i + 1]);
        }
        return raw;
    }
};

// For odd counts of channels, and for tensors whose dtypes differ.
struct Single {
    static constexpr int N = 1;
    using Raw = uint32_t;

    static __device__ __forceinline__ Raw load(const View& view, int pixel, int c) {
        if (view.dtype == Dtype::f32) return load_vector<uint32_t>(view.at<float>(pixel) + c);
        return view.dtype == Dtype::u8 ? load_vector<uint8_t>(view.at<uint8_t>(pixel) + c)
                                       : load_vector<uint16_t>(view.at<uint16_t>(pixel) + c);
    }

    static __device__ __forceinline__ void store(const View& view, int pixel, int c, Raw raw) {
        if (view.dtype == Dtype::f32)
            view.at<float>(pixel)[c] = __uint_as_float(raw);
        else
            view.at<uint16_t>(pixel)[c] = uint16_t(raw);
    }

    static __device__ __forceinline__ Floats<1> unpack(const View& view, Raw raw) {
        if (view.dtype == Dtype::u8) return {float(raw) * (1 / 255.f)};
        return {view.dtype == Dtype::f16 ? from_f16(uint16_t(raw)) : __uint_as_float(view.dtype == Dtype::bf16 ? raw << 16 : raw)};
    }

    static __device__ __forceinline__ Raw pack(const View& view, const Floats<1>& x) {
        if (view.dtype == Dtype::f32) return __float_as_uint(x[0]);
        return view.dtype == Dtype::f16 ? to_f16(x[0]) : to_bf16_pair(x[0], 0);
    }
};

template <class P>
__device__ __forceinline__ void put(const View& view, int pixel, int c, const Floats<P::N>& x) {
    P::store(view, pixel, c, P::pack(view, x));
}

inline int per_pack(Dtype dtype) { return dtype == Dtype::f32 ? 4 : 8; }

// Whether each pixel starts on a 16-byte boundary.
inline bool is_aligned(const View& view) {
    return reinterpret_cast<uintptr_t>(view.data) % 16 == 0 && (view.stride % per_pack(view.dtype) == 0 || view.pixels() == 1);
}

inline bool is_packed(const View& view) { return view.dtype != Dtype::u8 && is_aligned(view) && view.c % per_pack(view.dtype) == 0; }

// Calls use(P{}) with the widest pack that all `views` allow. `others`, such as tables, have dtypes of their own.
template <class Use>
void with_pack(std::initializer_list<View> views, std::initializer_list<View> others, Use use) {
    const Dtype dtype = views.begin()->dtype;
    bool packed = true;
    for (const View& view : views) packed &= !view || (view.dtype == dtype && is_packed(view));
    for (const View& view : others) packed &= !view || is_aligned(view);
    if (!packed) return use(Single{});
    if (dtype == Dtype::f32) return use(Packed<float>{});
    return dtype == Dtype::bf16 ? use(Packed<bf16>{}) : use(Packed<f16>{});
}

}  // namespace dn::DN_TARGET
