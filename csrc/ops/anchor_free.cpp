// The argument checks of the kernels in ops/anchor_free.h.
#include "ops/anchor_free.h"

#include "core/require.h"

namespace dn::check {
namespace {

void input(const View& x, const AnchorFree& head) {
    REQUIRE(head.classes > 0 && (head.bins == 0 || head.bins > 1));
    REQUIRE(x && x.dtype == Dtype::f32 && x.c == head.channels());
}

}  // namespace

void anchor_free_decode(const Launch&, const View& x, const AnchorFree& head, const View& out) {
    input(x, head);
    REQUIRE(is_dense_f32(out) && same_grid(x, out) && out.c == 5 + head.classes);
}

void anchor_free_loss(const Launch& launch, const Scales& scales, const AlignedLoss& rule, const Truths& truths,
                      const Span<float>& cells, const Span<float>& picks, const Span<float>& cost) {
    REQUIRE(scales.size > 0);
    const int images = scales.items[0].x.n;
    int64_t count = 0;
    for (int i = 0; i < scales.size; ++i) {
        const Scale& scale = scales.items[i];
        input(scale.x, rule.head);
        REQUIRE(scale.x.n == images && is_dense_f32(scale.dx) && same_shape(scale.x, scale.dx));
        count += scale.x.pixels();
    }
    REQUIRE(count <= INT32_MAX && cells.size == count * CELL_FLOATS);
    REQUIRE(rule.net_w > 0 && rule.net_h > 0 && rule.top_k > 0 && rule.top_k <= MOST_TOP_K);
    REQUIRE(rule.score_power >= 0);
    REQUIRE(truths.boxes.size % 5 == 0 && truths.starts.size == images + 1);
    REQUIRE(picks.size == truths.boxes.size / 5 * rule.top_k * PICK_FLOATS);
    REQUIRE(cost.size == 1 || (on_gpu(launch) && cost && images % cost.size == 0));
}

}  // namespace dn::check
