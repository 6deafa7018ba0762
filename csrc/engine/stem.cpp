// A first layer of few filters: three channels at stride 2, read where they lie, with a filter in each lane.
// As a matrix product it would need a load for each multiplication. Here a row of pixels is summed
// at once, and each input is loaded once for all the windows that hold it.
#include "engine/epilogue.h"

namespace dn::DN_TARGET::engine {
namespace {

template <int SIZE>
class Stem : public PackedConv {
    static constexpr int PIXELS = REGISTERS > 16 ? 16 : 8;
    static constexpr int STEP = 2 * 3, RUN = SIZE * 3;  // floats from a window to the next, and in a row of one
    static constexpr int SPAN = (PIXELS - 1) * STEP + RUN, SHARERS = (SIZE + 1) / 2;

  public:
    explicit Stem(const FoldedConv& conv) : PackedConv(conv), weights(Floats::zeros(SIZE * RUN * LANES)), biases(Floats::zeros(LANES)) {
        for (int filter = 0; filter < filters; ++filter) {
            biases[filter] = conv.biases[filter];
            for (int i = 0; i < SIZE * RUN; ++i) weights[i * LANES + filter] = conv.weight(filter, i / 3, i % 3);
        }
    }

    int64_t scratch_floats(int) const override { return 0; }

    void run(const Launch& launch, const ConvViews& views, Scratch scratch, const Wanted*) const override {
        const Target y = Target::of(views, activation);
        share_out(launch, height, [&](int, int64_t begin, int64_t end) {
            float copies[SIZE][SPAN];
            const float* rows[SIZE];
            for (int64_t row = begin; row < end; ++row) {
                for (int column = 0; column < width; column += PIXELS) {
                    for (int i = 0; i < SIZE; ++i) rows[i] = span(views.x, int(row) * 2 - shape.pad + i, column * 2 - shape.pad, scratch.zeros, copies[i]);
                    sum(rows, least(PIXELS, width - column), y.from(row * width + column, 0));
                }
                y.from(row * width, 0).finish(width, filters);
            }
        });
    }

  private:
    // SPAN floats from a pixel on. They are copied only if they reach into the padding, or have gaps.
    static DN_INLINE const float* span(const View& x, int row, int left, const float* zeros, float* copy) {
        const float* in = row < 0 || row >= x.h ? zeros : x.at<float>(x.pixel(0, row, 0));
        if (x.stride == 3 && left >= 0 && left + SPAN / 3 <= x.w) return in + left * 3;
        std::memset(copy, 0, SPAN * sizeof(float));
        for (int i = most(-left, 0); i < least(SPAN / 3, x.w - left); ++i) std::memcpy(copy + i * 3, in + (left + i) * x.stride, 3 * sizeof(float));
        return copy;
    }

    void sum(const float* const* rows, int count, const Target out) const {
        Vec sums[PIXELS];
#pragma GCC unroll 16
        for (int i = 0; i < PIXELS; ++i) sums[i] = load(biases.data());
#pragma GCC unroll 1
        for (int row = 0; row < SIZE; ++row) {
            const auto add = [&](int first, int sharers) DN_LAMBDA {
                Vec taps[SHARERS];
#pragma GCC unroll 3
                for (int t = 0; t < sharers; ++t) taps[t] = load(&weights[(row * RUN + first + t * STEP) * LANES]);
                const float* in = rows[row] + first;
#pragma GCC unroll 18
                for (int i = 0; i < PIXELS + sharers - 1; ++i) {
                    const Vec value = splat(in[i * STEP]);
#pragma GCC unroll 3
                    for (int t = 0; t < sharers; ++t)
                        if (i >= t && i - t < PIXELS) sums[i - t] += value * taps[t];
                }
            };
#pragma GCC unroll 1
            for (int channel = 0; channel < 3; ++channel) add(channel, SHARERS), add(3 + channel, SIZE / 2);
        }
        const Fused activate = out.fused();
        const int lanes = filters;
#pragma GCC unroll 16
        for (int i = 0; i < PIXELS; ++i)
            if (i < count) put(out.data + i * out.stride, activate(sums[i]), lanes);
    }

    const Floats weights, biases;
};

}  // namespace

std::unique_ptr<PackedConv> pack_stem(const Launch&, const FoldedConv& conv) {
    const ConvShape& shape = conv.shape;
    if (conv.weights.c != 3 || conv.filters() > LANES || shape.stride_y != 2 || shape.stride_x != 2 || shape.dilation != 1 || shape.groups != 1) return nullptr;
    if (conv.size() == 3) return std::make_unique<Stem<3>>(conv);
    if (conv.size() == 6) return std::make_unique<Stem<6>>(conv);
    return nullptr;
}

}  // namespace dn::DN_TARGET::engine
