// y = x / (1 - p) where the mask keeps it, NHWC. The mask is a hash (math/dropout.h) and is never
// stored: one read and one write.
#include "math/dropout.h"

#include "cpu/rows.h"
#include "ops/dropout.h"

namespace dn::DN_TARGET {

void dropout(const Launch& launch, const Source& x, float probability, int layer, const Clock& clock, const View& y) {
    const Reader reader(x);
    const int64_t area = int64_t(y.h) * y.w, chunk = chunk_pixels(y.c), per_image = ceil_div(area, chunk);
    const int32_t threshold = int32_t(dropout_threshold(probability));
    const float scale = 1 / (1 - probability);
    parallel(launch, y.n * per_image, [&](int, int64_t begin, int64_t end) {
        const Floats scratch = Floats::unset(chunk * y.c);
        float* values = scratch.data();
        const Bits lanes = Bits(lane_numbers());
        for (int64_t unit = begin; unit < end; ++unit) {
            const int64_t image = unit / per_image, start = unit % per_image * chunk, count = least(chunk, area - start);
            const uint32_t key = dropout_key(clock, int(image), layer), element = uint32_t(start * y.c);
            reader.read(image * area + start, count, values, y.c);
            each_vector(count * y.c, [=](int64_t i, int n) DN_LAMBDA {
                const Ints draw = Ints(dropout_draw(key, lanes + (element + uint32_t(i))));
                put(values + i, draw >= threshold ? load(values + i) * scale : Vec{}, n);
            });
            write(values, y.c, y, image * area + start, count);
        }
    });
}

}  // namespace dn::DN_TARGET
