// The one list of kernels, which every target (an instruction set, or CUDA) implements.
// A new op is a header in ops/, its checks beside it, and its include and its line here.
#pragma once

#include "ops/activate.h"
#include "ops/anchor_free.h"
#include "ops/augment.h"
#include "ops/conv.h"
#include "ops/dropout.h"
#include "ops/heads.h"
#include "ops/multiply.h"
#include "ops/nms.h"
#include "ops/norm.h"
#include "ops/pool.h"
#include "ops/resample.h"
#include "ops/store.h"
#include "ops/update.h"

// clang-format off
#define DN_KERNELS(X) \
    X(store) \
    X(norm_fixed) X(norm_statistics) X(norm_backward) \
    X(conv_forward) X(conv_backward) \
    X(maxpool_forward) X(maxpool_backward) X(avgpool_forward) X(avgpool_backward) \
    X(upsample_forward) X(upsample_backward) X(reorg_forward) X(reorg_backward) X(reorg3d_forward) X(reorg3d_backward) \
    X(activate_forward) X(activate_backward) \
    X(multiply) X(gate_gradient) \
    X(dropout) \
    X(yolo_decode) X(yolo_loss) X(region_decode) X(region_loss) X(gaussian_decode) X(gaussian_loss) X(quality_loss) \
    X(anchor_free_decode) X(anchor_free_loss) \
    X(augment) \
    X(nms) \
    X(sgd) X(adam) X(accumulate)
// clang-format on

namespace dn {

struct Kernels {
#define DN_POINTER(name) name##_t* name;
    DN_KERNELS(DN_POINTER)
#undef DN_POINTER
};

}  // namespace dn
