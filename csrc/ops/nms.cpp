// The argument checks of the kernels in ops/nms.h.
#include "ops/nms.h"

#include "core/require.h"

namespace dn::check {

void nms(const Launch&, const Span<const float>& boxes, const Span<const int32_t>& starts,
         const Suppression&, const Span<uint8_t>& keep) {
    REQUIRE(boxes.size == 4 * keep.size && starts.size >= 2);
}

}  // namespace dn::check
