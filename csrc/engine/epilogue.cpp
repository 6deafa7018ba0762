#include "engine/epilogue.h"

namespace dn::DN_TARGET::engine {

void Target::second_pass(int64_t pixels, int channels) const {
    // Dense pixels make one run, which fills the lanes whatever the channel count.
    const bool is_dense = stride == channels && (!residual || residual_stride == channels);
    const int64_t runs = is_dense ? 1 : pixels, length = is_dense ? pixels * channels : channels;
    for (int64_t run = 0; run < runs; ++run) {
        const Target here = from(run, 0);
        if (is_late())
            with_activation(activation, [=](auto act) DN_LAMBDA {
                each_vector(length, [=](int64_t i, int n) DN_LAMBDA { put(here.data + i, act.value(load(here.data + i, n)), n); });
            });
        if (residual) each_vector(length, [=](int64_t i, int n) DN_LAMBDA { put(here.data + i, load(here.data + i, n) + load(here.residual + i, n), n); });
    }
}

}  // namespace dn::DN_TARGET::engine
