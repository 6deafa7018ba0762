// Space to depth, NHWC, a row of blocks at a time. A block's row is one run of floats on both sides.
// Each direction reads once and writes once.
#include <algorithm>

#include "cpu/rows.h"
#include "ops/resample.h"

namespace dn::DN_TARGET {
namespace {

void regroup(const Launch& launch, const Reader& reader, const View& out, bool forward) {
    const View &in = reader.shape(), &deep = forward ? out : in;
    const int64_t stride = (forward ? in : out).h / deep.h, run = deep.c / stride, floats = int64_t(deep.w) * deep.c;
    parallel(launch, int64_t(deep.n) * deep.h, [&](int, int64_t begin, int64_t end) {
        const Floats before = Floats::unset(floats), after = Floats::unset(floats);
        for (int64_t line = begin; line < end; ++line) {
            reader.read(line * (floats / in.c), floats / in.c, before.data(), in.c);
            for (int down = 0; down < stride; ++down)
                for (int block = 0; block < deep.w; ++block) {
                    const int64_t in_rows = (int64_t(down) * deep.w + block) * run, in_blocks = (block * stride + down) * run;
                    std::copy_n(&before[forward ? in_rows : in_blocks], run, &after[forward ? in_blocks : in_rows]);
                }
            write(after.data(), out.c, out, line * (floats / out.c), floats / out.c);
        }
    });
}

}  // namespace

void reorg3d_forward(const Launch& launch, const Source& x, const View& y) { regroup(launch, Reader(x), y, true); }

void reorg3d_backward(const Launch& launch, const View& dy, const View& dx) { regroup(launch, Reader(dy), dx, false); }

}  // namespace dn::DN_TARGET
