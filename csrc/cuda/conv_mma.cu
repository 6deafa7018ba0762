// Convolution and its input gradient as implicit matrix products on the tensor cores, NHWC in bf16:
//   z  (output pixel, filter)  sums over (tap, channel)
//   dx (input pixel, channel)  sums over (tap, filter)
// Both gather rows of pixels through a list of taps. At a stride above 1, dx's pixels fall into phases
// that each meet only some taps, and each phase is a product of its own, so no zeros are multiplied.
// Each operand is read once per tile of the result, mostly from the caches.
#include <numeric>

#include "cuda/gather.cuh"

namespace dn::DN_TARGET {
namespace {

Axis forward_axis(int count, int stride, int size, const ConvShape& shape) {
    return {Divisor(count), 0, 1, -shape.pad, stride, size, shape.dilation, 0, 1};
}

// Tap k reaches position p from the output at (p + pad - k * dilation) / stride, where that divides.
Axis gradient_axis(int side, int stride, int size, const ConvShape& shape, int phase) {
    const int period = stride / std::gcd(stride, shape.dilation);
    int first = 0;
    while (first < size && (phase + shape.pad - first * shape.dilation) % stride) ++first;
    return {Divisor(int(ceil_div(side - phase, stride))),
            phase,
            stride,
            (phase + shape.pad - first * shape.dilation) / stride,
            1,
            int(ceil_div(size - first, period)),
            -period * shape.dilation / stride,
            first,
            period};
}

Moves moves_of(const View& view, const Axis& down, const Axis& across, int rows_a_tap, int columns_a_tap, int64_t a_step) {
    const int64_t sideways = columns_a_tap * view.stride, downwards = int64_t(rows_a_tap) * view.w * view.stride;
    const int64_t back = (across.taps - 1) * sideways;
    return {sideways, downwards - back, a_step - (down.taps - 1) * downwards - back};
}

template <int WIDTH, bool GRADIENT>
__global__ void __launch_bounds__(MMA_THREADS, resident_blocks(WIDTH)) gather_mma_kernel(Gather gather) {
#if DN_AMPERE
    GatherBlock<WIDTH, GRADIENT>(gather).run();
#else
    __trap();
#endif
}

// `gather` comes with its tensors and its axes. `groups` is batch norm's, as in conv.cuh.
template <bool GRADIENT>
Partials run_gather(const Launch& launch, Gather gather, int phases, const ConvShape& shape, int groups) {
    const View& out = gather.out;
    for (int i = 0; i < phases; ++i) {
        auto& [down, across, in, weights] = gather.phase[i];
        const int64_t a_step = GRADIENT ? gather.weights.pixel(STEP, 0, 0) * gather.weights.stride : STEP;
        in = moves_of(gather.in, down, across, down.in_tap_step, across.in_tap_step, STEP);
        weights = moves_of(gather.weights, down, across, down.tap_step, across.tap_step, a_step);
    }
    gather.depth = gather.in.c / shape.groups;
    gather.columns = out.c / shape.groups;
    gather.groups = Divisor(shape.groups);
    gather.phases = Divisor(phases);
    gather.packed = out.dtype == Dtype::bf16 && is_packed(out);
    if (!gather.packed) groups = 0;
    const int layers = most(groups, 1), processors = multiprocessors(launch);
    gather.images = pixel_count(out) / (out.h * out.w) / layers;
    const Phase& largest = gather.phase[0];
    const int64_t row_tiles = ceil_div(gather.images * largest.down.count.value * largest.across.count.value, HEIGHT);
    // The width depends on the layer alone, so that the self-check, at its small size, runs the kernels that training will.
    with_width(gather.columns, [&](auto width) {
        gather.column_tiles = Divisor(int(ceil_div(gather.columns, width)));
        // Each block leaves a row of sums for a small kernel to add, so where there would be too many a block takes several tiles.
        int64_t limit = row_tiles;
        if (groups) limit = least<int64_t>(most(24 * processors / groups, 1), workspace_holds(launch, int64_t(2) * groups * out.c));
        gather.splits = int(ceil_div(row_tiles, ceil_div(row_tiles, limit)));
        if (groups) gather.partials = {launch.workspace.data, groups, gather.splits, out.c};
        const dim3 blocks(gather.column_tiles.value * shape.groups * phases * gather.splits, 1, layers);
        run<GatherMemory<width>>(launch, gather_mma_kernel<width, GRADIENT>, blocks, MMA_THREADS, gather);
    });
    return gather.partials;
}

}  // namespace

bool has_mma(int device) { return architecture_of(device, gather_mma_kernel<32, false>) >= 80; }

Partials mma_forward(const Launch& launch, const Convolution& conv, const View& z, int groups) {
    const auto& [x, weights, shape] = conv;
    const Axis down = forward_axis(z.h, shape.stride_y, weights.h, shape), across = forward_axis(z.w, shape.stride_x, weights.w, shape);
    return run_gather<false>(launch, Gather{x, weights, z, {{down, across}}}, 1, shape, groups);
}

void mma_input_gradient(const Launch& launch, const Convolution& conv, const View& dz, const View& dx) {
    const auto& [x, weights, shape] = conv;
    const int phases_down = least(shape.stride_y, dx.h), phases_across = least(shape.stride_x, dx.w);
    // A launch takes up to two by two phases, which is all of them up to stride 2.
    for (int row = 0; row < phases_down; row += 2)
        for (int column = 0; column < phases_across; column += 2) {
            Gather gather{dz, weights, dx};
            int phases = 0;
            for (int i = row; i < least(row + 2, phases_down); ++i)
                for (int j = column; j < least(column + 2, phases_across); ++j)
                    gather.phase[phases++] = {gradient_axis(dx.h, shape.stride_y, weights.h, shape, i),
                                              gradient_axis(dx.w, shape.stride_x, weights.w, shape, j)};
            run_gather<true>(launch, gather, phases, shape, 0);
        }
}

}  // namespace dn::DN_TARGET
