// out = a + b, NHWC. This is route's copy, shortcut's sum, and batch norm with its activation
// wherever their result has to exist in memory. Reads each input once and writes once.
#include "cpu/rows.h"
#include "ops/store.h"

namespace dn::DN_TARGET {

void store(const Launch& launch, const Source& a, const Source& b, const View& out) {
    const Reader first(a), second(b.values ? b : a);
    const int64_t chunk = chunk_pixels(out.c), added = b.values.c;
    balanced(launch, ceil_div(out.pixels(), chunk), 64, [&](int, int64_t begin, int64_t end) {
        const Writer writer(out, chunk);
        const Floats extra = Floats::unset(chunk * added);
        for (int64_t pixel = begin * chunk; pixel < end * chunk; pixel += chunk) {
            const int64_t count = least(chunk, out.pixels() - pixel);
            float* sums = writer.begin(pixel);
            first.read(pixel, count, sums, writer.stride);
            if (b.values) {
                second.read(pixel, count, extra.data(), added);
                const int64_t run = writer.stride == added ? count : 1;
                for (int64_t p = 0; p < count; p += run) {
                    float *sum = sums + p * writer.stride, *term = &extra[p * added];
                    each_vector(run * added, [=](int64_t i, int n) DN_LAMBDA { put(sum + i, load(sum + i, n) + load(term + i), n); });
                }
            }
            writer.commit(pixel, count);
        }
    });
}

}  // namespace dn::DN_TARGET
