// The argument checks of the kernel in ops/augment.h.
#include "ops/augment.h"

#include "core/require.h"

namespace dn::check {

void augment(const Launch& launch, const Pools&, const Span<const int64_t>& patches, const Span<const int32_t>& starts,
             const View& out) {
    REQUIRE(out && out.dtype == Dtype::u8 && (out.c == 1 || out.c == 3) && out.stride == out.c);
    REQUIRE(out.w < INT32_MAX / 4 && patches.size % PATCH_WORDS == 0 && starts.size == out.n + 1);
    if (on_gpu(launch)) return;  // where the host cannot read them
    for (int64_t i = 0; i < starts.size; ++i) REQUIRE(starts[i] >= 0 && starts[i] <= patches.size / PATCH_WORDS);
}

}  // namespace dn::check
