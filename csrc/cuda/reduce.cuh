// Two sums over each group of pixels for each column, in a fixed order and without atomics. Blocks write
// partial sums to the workspace, and a second kernel adds those in fp64.
// A Terms has add(pixel, column, group, first, second) and finish(column, group, first, second).
#pragma once

#include "cuda/element.cuh"

namespace dn::DN_TARGET {

constexpr int COLUMNS = 32, LINES = THREADS / COLUMNS;  // a warp reads one pixel's columns

struct ColumnSums {
    float values[2][LINES][COLUMNS];
};

template <class Terms>
__global__ void __launch_bounds__(THREADS) partial_sums_kernel(Terms terms, int64_t pixels, int columns, float* partials) {
    ColumnSums& sums = shared<ColumnSums>();
    const int lane = threadIdx.x % COLUMNS, line = threadIdx.x / COLUMNS, column = blockIdx.x * COLUMNS + lane;
    float first = 0, second = 0;
    if (column < columns)
        for (int64_t pixel = int64_t(blockIdx.y) * LINES + line; pixel < pixels; pixel += int64_t(gridDim.y) * LINES)
            terms.add(blockIdx.z * pixels + pixel, column, blockIdx.z, first, second);
    sums.values[0][line][lane] = first;
    sums.values[1][line][lane] = second;
    __syncthreads();
    if (line >= 2 || column >= columns) return;
    float total = 0;
    for (int i = 0; i < LINES; ++i) total += sums.values[line][i][lane];
    partials[((int64_t(blockIdx.z) * gridDim.y + blockIdx.y) * 2 + line) * columns + column] = total;
}

template <class Terms>
struct FinishSums {
    Terms terms;
    int groups, splits, columns;
    const float* partials;
    __device__ void operator()(int64_t column) const {
        for (int group = 0; group < groups; ++group) {
            double first = 0, second = 0;
            for (int64_t split = group * splits; split < (group + 1) * splits; ++split) {
                first += partials[2 * split * columns + column];
                second += partials[(2 * split + 1) * columns + column];
            }
            terms.finish(int(column), group, first, second);
        }
    }
};

template <class Terms>
void sum_columns(const Launch& launch, int groups, int64_t pixels, int columns, Terms terms) {
    const int64_t room = launch.workspace.size / (2 * int64_t(columns) * groups), tiles = ceil_div(columns, COLUMNS);
    if (room == 0) throw std::length_error("a layer has too many channels for the CUDA workspace");
    const int splits = int(least(least(room, ceil_div(pixels, 16 * LINES)), most<int64_t>(1024 / tiles, 32)));
    run<ColumnSums>(launch, partial_sums_kernel<Terms>, dim3(unsigned(tiles), splits, groups), THREADS, terms, pixels, columns,
                    launch.workspace.data);
    each_index(launch, columns, FinishSums<Terms>{terms, groups, splits, columns, launch.workspace.data});
}

}  // namespace dn::DN_TARGET
