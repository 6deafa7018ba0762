// The matrix product behind every dense convolution, forward and backward. Its left operand is
// addressed through two offset tables, so an image serves as it lies, with no im2col copy.
#pragma once

#include <vector>

#include "cpu/memory.h"

namespace dn::DN_TARGET {

using Offsets = std::vector<int32_t>;

// 0, step, 2 step, ...
Offsets evenly(int64_t count, int64_t step);

// A(i, k) = data[rows[i] + columns[k]]
struct Gathered {
    const float* data;
    const int32_t* rows;
    const int32_t* columns;
};

// C(i, j) = data[rows[i] + j]
struct Scattered {
    float* data;
    const int32_t* rows;
};

// B, as panels of panel_width(n) columns. Rows are read in whole vectors, even past column n.
struct Panels {
    const float* data;
    int64_t row_step, panel_step;
};

int panel_width(int n);

inline Panels row_major(const float* data, int64_t stride, int n) { return {data, stride, panel_width(n)}; }

// A k x n matrix whose panels are each contiguous.
class Packed {
  public:
    Packed(int64_t rows, int columns, int panel)
        : k(rows), n(columns), width(panel), values(Floats::unset(round_up(columns, width) * rows)) {}
    // B(i, j) = from[rows[i] + j * column_step]
    void fill(const Launch& launch, const float* from, const Offsets& rows, int64_t column_step);
    Panels panels() const { return {values.data(), width, k * width}; }

    const int64_t k;
    const int n, width;

  private:
    Floats values;
};

// C = A B, or C += A B, where A is m x k and B is k x n.
void gemm(int m, int n, int k, const Gathered& a, const Panels& b, const Scattered& c, bool accumulate, Lookahead = {});

}  // namespace dn::DN_TARGET
