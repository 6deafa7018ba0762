// A target's engine, gathered for the bindings, and the fixed rule that chooses a convolution's kernel.
#include "engine/engine.h"

namespace dn::DN_TARGET {
namespace {

std::unique_ptr<PackedConv> pack_conv(const Launch& launch, const FoldedConv& conv) {
    const ConvShape& shape = conv.shape;
    if (conv.weights.c == 1 && conv.filters() == shape.groups) return engine::pack_depthwise(launch, conv);
    if (auto stem = engine::pack_stem(launch, conv)) return stem;
    const bool is_plain = shape.stride_y == 1 && shape.stride_x == 1 && shape.dilation == 1 && shape.groups == 1;
    // With fewer channels, Winograd's transforms cost more than they save.
    if (is_plain && conv.size() == 3 && conv.channels() >= 16) return engine::pack_winograd(launch, conv);
    return engine::pack_direct(launch, conv);
}

}  // namespace

extern const EngineKernels engine_kernels = {pack_conv, engine::max_pool, engine::fit_image, engine::add_candidates, engine::bound_cells, engine::with_team};

}  // namespace dn::DN_TARGET
