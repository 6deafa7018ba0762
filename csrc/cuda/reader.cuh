// Sources, a pack at a time, for a thread that keeps to its channels: the table stays in registers,
// and the activation is chosen once a pack.
#pragma once

#include "cuda/pack.cuh"

namespace dn::DN_TARGET {

// A float whose exp and division take two instructions. With IEEE's, mish would be bound by arithmetic, not memory.
struct Quick {
    float x;
    DN_INLINE Quick(float value = 0) : x(value) {}
    friend DN_INLINE Quick operator+(Quick a, Quick b) { return a.x + b.x; }
    friend DN_INLINE Quick operator-(Quick a, Quick b) { return a.x - b.x; }
    friend DN_INLINE Quick operator-(Quick a) { return -a.x; }
    friend DN_INLINE Quick operator*(Quick a, Quick b) { return a.x * b.x; }
    friend __device__ __forceinline__ Quick operator/(Quick a, Quick b) { return a.x * quick_reciprocal(b.x); }
    friend DN_INLINE bool operator<(Quick a, Quick b) { return a.x < b.x; }
    friend DN_INLINE bool operator>(Quick a, Quick b) { return a.x > b.x; }
};

template <>
struct Exp<Quick> {
    static __device__ __forceinline__ Quick of(Quick a) { return quick_exp2(a.x * 1.44269504f); }
};

// A table of one group serves every group.
template <int N>
__device__ __forceinline__ Floats<N> table_row(const View& table, TableRow row, int c, int group) {
    return table ? load_floats<N>(&entry(table, row, c, table.n > 1 ? group : 0)) : Floats<N>{};
}

inline int groups_of(const Source& source) { return source.table ? source.table.n : 1; }

template <class P>
class Reader {
  public:
    static constexpr int N = P::N;
    using Raw = typename P::Raw;

    __device__ __forceinline__ Reader(const Source& from, int channel, int group)
        : source(from), c(channel), gain(table_row<N>(from.table, GAIN, c, group)), shift(table_row<N>(from.table, SHIFT, c, group)) {}

    __device__ __forceinline__ Raw load(int pixel) const { return P::load(source.values, pixel, c); }
    __device__ __forceinline__ Raw load_gradient(int pixel) const { return P::load(source.gradient, pixel, c); }
    __device__ __forceinline__ Floats<N> unpack(Raw raw) const { return P::unpack(source.values, raw); }

    // y, or the values themselves without a table.
    __device__ __forceinline__ Floats<N> output(Raw raw) const {
        Floats<N> z = unpack(raw);
        if (source.table)
            with_activation(source.activation, [&](auto act) {
                DN_UNROLL for (int i = 0; i < N; ++i) z[i] = act.value(Quick(gain[i] * z[i] + shift[i])).x;
            });
        return z;
    }

    // dy times the activation's derivative.
    __device__ __forceinline__ Floats<N> through_activation(const Floats<N>& z, Raw raw_dy) const {
        Floats<N> dy = unpack(raw_dy);
        with_activation(source.activation, [&](auto act) {
            DN_UNROLL for (int i = 0; i < N; ++i) dy[i] = act.backward(Quick(gain[i] * z[i] + shift[i]), Quick(dy[i])).x;
        });
        return dy;
    }

  protected:
    const Source& source;
    const int c;
    const Floats<N> gain, shift;
};

template <class P>
class GradientReader : public Reader<P> {
  public:
    static constexpr int N = P::N;

    __device__ __forceinline__ GradientReader(const Source& from, int channel, int group)
        : Reader<P>(from, channel, group),
          slope(table_row<N>(from.table, SLOPE, channel, group)),
          offset(table_row<N>(from.table, OFFSET, channel, group)) {}

    __device__ __forceinline__ Floats<N> dz(typename P::Raw raw_z, typename P::Raw raw_dy) const {
        const Floats<N> z = this->unpack(raw_z);
        Floats<N> g = this->through_activation(z, raw_dy);
        DN_UNROLL for (int i = 0; i < N; ++i) g[i] = this->gain[i] * g[i] + (slope[i] * z[i] + offset[i]);
        return g;
    }

  private:
    const Floats<N> slope, offset;
};

}  // namespace dn::DN_TARGET
