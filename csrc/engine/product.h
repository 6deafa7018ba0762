// The matrix product behind the engine's dense convolutions: C = activation(A B + biases) + residual.
// A is an image as it lies, and B is packed once into panels of a few vectors' width. A tile of C
// stays in registers for the whole sum, so C is written once and never read.
#pragma once

#include "engine/epilogue.h"
#include "engine/pairs.h"

namespace dn::DN_TARGET::engine {

// Row i of A is `run_count` runs of `run_length` floats. Run r starts at data[rows[i] + runs[r]],
// and runs[0] is 0.
struct Patches {
    const float* data;
    const int32_t* rows;
    const int32_t* runs;
    int run_count, run_length;
    const float* const* starts = nullptr;  // if present, what stands for the biases in each row of C
};

// 0, step, 2 step, ...
std::vector<int32_t> multiples(int64_t count, int64_t step);

// Several matrices of one shape, in the order in which they are read, and each one's biases.
class PackedMatrices {
  public:
    PackedMatrices(int count, int rows, int columns, bool in_pairs = false);

    int panels() const { return panel_count; }
    int64_t floats() const { return int64_t(matrices) * depth * padded; }
    // Where a column's entries lie: the first, and the step from each row to the next.
    struct Column {
        float* data;
        int64_t step;
    };
    Column column(int matrix, int index);
    float& bias(int matrix, int index) { return biases[int64_t(matrix) * padded + index]; }

    // The columns of C that lie in one panel, for `count` rows of A.
    void multiply(const Patches& a, int count, int matrix, int panel, const Target& c) const;

  private:
    int first_column(int panel) const { return least(panel * panel_width, padded); }
    float* start(int matrix, int panel) const { return &values[(int64_t(matrix) * padded + first_column(panel)) * depth]; }

    int matrices, depth, width, padded, panel_width, panel_count;
    Floats values, biases;
    bool is_paired;
};

}  // namespace dn::DN_TARGET::engine
