// Winograd's F(4x4, 3x3) on one tile, with a channel in each lane:
//   y = At [(G w Gt) . (Bt x B)] A        dw = Gt [(A dy At) . (Bt x B)] G
// The points are 0, ±5/8, ±3/2 and infinity, which lose less in fp32 than the usual 0, ±1, ±2.
#pragma once

#include "cpu/vec.h"

namespace dn::DN_TARGET::winograd {

constexpr int OUT = 4, IN = 6, POINTS = IN * IN;
constexpr float P = .625f, Q = 1.5f, PP = P * P, QQ = Q * Q;
constexpr float AT_0 = 1 / (PP * QQ), AT_P = 1 / (2 * PP * (PP - QQ)), AT_Q = 1 / (2 * QQ * (QQ - PP));

// Each is one matrix times a column of vectors.
struct Input {  // Bt
    static constexpr int FROM = IN, TO = IN;
    static DN_INLINE void apply(const Vec* x, Vec* y) {
        const Vec even_p = x[4] - QQ * x[2], odd_p = x[3] - QQ * x[1];
        const Vec even_q = x[4] - PP * x[2], odd_q = x[3] - PP * x[1];
        y[0] = PP * QQ * x[0] + (x[4] - (PP + QQ) * x[2]);
        y[1] = even_p + P * odd_p, y[2] = even_p - P * odd_p;
        y[3] = even_q + Q * odd_q, y[4] = even_q - Q * odd_q;
        y[5] = PP * QQ * x[1] + (x[5] - (PP + QQ) * x[3]);
    }
};

struct Output {  // At
    static constexpr int FROM = IN, TO = OUT;
    static DN_INLINE void apply(const Vec* x, Vec* y) {
        const Vec even_p = x[1] + x[2], odd_p = x[1] - x[2], even_q = x[3] + x[4], odd_q = x[3] - x[4];
        y[0] = x[0] + even_p + even_q;
        y[1] = P * odd_p + Q * odd_q;
        y[2] = PP * even_p + QQ * even_q;
        y[3] = PP * P * odd_p + (QQ * Q * odd_q + x[5]);
    }
};

struct OutputGradient {  // A
    static constexpr int FROM = OUT, TO = IN;
    static DN_INLINE void apply(const Vec* x, Vec* y) {
        const Vec even_p = x[0] + PP * x[2], odd_p = x[1] + PP * x[3];
        const Vec even_q = x[0] + QQ * x[2], odd_q = x[1] + QQ * x[3];
        y[0] = x[0];
        y[1] = even_p + P * odd_p, y[2] = even_p - P * odd_p;
        y[3] = even_q + Q * odd_q, y[4] = even_q - Q * odd_q;
        y[5] = x[3];
    }
};

constexpr float G[IN][3] = {{AT_0, 0, 0},
                            {AT_P, AT_P * P, AT_P * PP},
                            {AT_P, -AT_P * P, AT_P * PP},
                            {AT_Q, AT_Q * Q, AT_Q * QQ},
                            {AT_Q, -AT_Q * Q, AT_Q * QQ},
                            {0, 0, 1}};

struct Weights {  // G
    static constexpr int FROM = 3, TO = IN;
    static DN_INLINE void apply(const Vec* x, Vec* y) {
        const Vec even_p = AT_P * x[0] + AT_P * PP * x[2], even_q = AT_Q * x[0] + AT_Q * QQ * x[2];
        y[0] = AT_0 * x[0];
        y[1] = even_p + AT_P * P * x[1], y[2] = even_p - AT_P * P * x[1];
        y[3] = even_q + AT_Q * Q * x[1], y[4] = even_q - AT_Q * Q * x[1];
        y[5] = x[2];
    }
};

struct WeightGradient {  // Gt
    static constexpr int FROM = IN, TO = 3;
    static DN_INLINE void apply(const Vec* x, Vec* y) {
        const Vec even_p = x[1] + x[2], even_q = x[3] + x[4];
        y[0] = AT_0 * x[0] + AT_P * even_p + AT_Q * even_q;
        y[1] = AT_P * P * (x[1] - x[2]) + AT_Q * Q * (x[3] - x[4]);
        y[2] = AT_P * PP * even_p + (AT_Q * QQ * even_q + x[5]);
    }
};

// M x Mt, where get(row, column) gives x, and set(row, column, value) takes the result.
template <class M, class Get, class Set>
DN_INLINE void transform(Get get, Set set) {
    Vec half[M::TO][M::FROM], from[M::FROM], to[M::TO];
#pragma GCC unroll 6
    for (int column = 0; column < M::FROM; ++column) {
#pragma GCC unroll 6
        for (int row = 0; row < M::FROM; ++row) from[row] = get(row, column);
        M::apply(from, to);
#pragma GCC unroll 6
        for (int row = 0; row < M::TO; ++row) half[row][column] = to[row];
    }
#pragma GCC unroll 6
    for (int row = 0; row < M::TO; ++row) {
        M::apply(half[row], to);
#pragma GCC unroll 6
        for (int column = 0; column < M::TO; ++column) set(row, column, to[column]);
    }
}

}  // namespace dn::DN_TARGET::winograd
