// Depthwise convolution, NHWC, with a channel in each lane. The common shapes slide along a row with
// their weights in registers: each column of x is loaded once, and added to every sum that it is part of.
#include "engine/epilogue.h"

namespace dn::DN_TARGET::engine {
namespace {

// Or else the compiler loads it again for each use.
DN_INLINE void keep_in_register([[maybe_unused]] Vec& value) {
#if defined(__AVX2__)
    asm("" : "+v"(value));
#endif
}

// One vector of channels, along one row of the output.
template <int SIZE>
struct Sweep {
    const float* rows[SIZE];  // of x, or zeros for the padding
    int64_t stride;
    int input_width, width, pad;
    const float* weights;  // the taps, and then the bias
    float slope;
    float* out;
    int64_t out_stride;
};

template <int SIZE, int STRIDE, bool WHOLE>
void slide(const Sweep<SIZE> sweep, int lanes) {
    constexpr int OPEN = (SIZE + STRIDE - 1) / STRIDE;  // sums that are under way, the newest first
    const int n = WHOLE ? LANES : lanes;
    Vec weights[SIZE * SIZE], sums[OPEN];
#pragma GCC unroll 25
    for (int tap = 0; tap < SIZE * SIZE; ++tap) weights[tap] = load(sweep.weights + tap * LANES);
    const Vec bias = load(sweep.weights + SIZE * SIZE * LANES), slope = splat(sweep.slope);
#pragma GCC unroll 5
    for (Vec& sum : sums) sum = bias;

    int column = -sweep.pad, closing = 1 - OPEN;
    int64_t in = column * sweep.stride, out = closing * sweep.out_stride;
    const auto step = [&](bool at_edge) DN_LAMBDA {
#pragma GCC unroll 2
        for (int phase = 0; phase < STRIDE; ++phase, ++column, in += sweep.stride) {
            if (at_edge && (column < 0 || column >= sweep.input_width)) continue;
#pragma GCC unroll 5
            for (int row = 0; row < SIZE; ++row) {
                Vec value = load(sweep.rows[row] + in, n);
                keep_in_register(value);
#pragma GCC unroll 5
                for (int age = 0; age < OPEN; ++age)
                    if (phase + age * STRIDE < SIZE) sums[age] += value * weights[row * SIZE + phase + age * STRIDE];
            }
        }
        if (!at_edge || closing >= 0) put(sweep.out + out, leaky(sums[OPEN - 1], slope), n);
#pragma GCC unroll 5
        for (int age = OPEN - 1; age > 0; --age) sums[age] = sums[age - 1];
        sums[0] = bias;
        ++closing, out += sweep.out_stride;
    };
    while (closing < sweep.width && (closing < 0 || column < 0)) step(true);
    for (int inner = least(sweep.width - closing, (sweep.input_width - column) / STRIDE); inner > 0; --inner) step(false);
    while (closing < sweep.width) step(true);
}

class Depthwise : public PackedConv {
  public:
    explicit Depthwise(const FoldedConv& conv)
        : PackedConv(conv), taps(size * size), weights(Floats::zeros(round_up(channels, LANES) * (taps + 1))) {
        for (int c = 0; c < channels; ++c) {
            float* own = weights_of(c / LANES * LANES) + c % LANES;
            for (int tap = 0; tap < taps; ++tap) own[tap * LANES] = conv.weight(c, tap, 0);
            own[taps * LANES] = conv.biases[c];
        }
    }

    int64_t scratch_floats(int) const override { return 0; }

    void run(const Launch& launch, const View& x, const View& residual, const View& y) const override {
        const int stride = shape.dilation == 1 ? shape.stride_x : 0;
        const auto convolve = size == 3 && stride == 1   ? &Depthwise::sliding_row<3, 1>
                              : size == 3 && stride == 2 ? &Depthwise::sliding_row<3, 2>
                              : size == 5 && stride == 1 ? &Depthwise::sliding_row<5, 1>
                              : size == 5 && stride == 2 ? &Depthwise::sliding_row<5, 2>
                                                         : &Depthwise::any_row;
        const Floats zeros = Floats::zeros(x.w * x.stride);
        parallel(launch, height, [&](int, int64_t begin, int64_t end) {
            for (int64_t row = begin; row < end; ++row) {
                const Target out = Target::of(y, activation, residual).from(row * width, 0);
                (this->*convolve)(x, int(row) * shape.stride_y - shape.pad, zeros.data(), out);
                out.finish(width, channels);
            }
        });
    }

  private:
    float* weights_of(int channel) const { return &weights[int64_t(channel) * (taps + 1)]; }

    template <int SIZE, int STRIDE>
    void sliding_row(const View& x, int top, const float* zeros, const Target& out) const {
        Sweep<SIZE> sweep{{}, x.stride, x.w, width, shape.pad, nullptr, out.slope(), nullptr, out.stride};
        for (int c = 0; c < channels; c += LANES) {
            for (int i = 0; i < SIZE; ++i) sweep.rows[i] = (top + i < 0 || top + i >= x.h ? zeros : x.at<float>(x.pixel(0, top + i, 0))) + c;
            sweep.weights = weights_of(c);
            sweep.out = out.data + c;
            if (c + LANES <= channels)
                slide<SIZE, STRIDE, true>(sweep, LANES);
            else
                slide<SIZE, STRIDE, false>(sweep, channels - c);
        }
    }

    void any_row(const View& x, int top, const float*, const Target& out) const {
        for (int pixel = 0; pixel < width; ++pixel)
            each_vector(channels, [&](int64_t c, int n) DN_LAMBDA {
                const float* own = weights_of(int(c));
                Vec sum = load(own + taps * LANES);
                for (int down = 0, row = top; down < size; ++down, row += shape.dilation)
                    for (int across = 0, column = pixel * shape.stride_x - shape.pad; across < size; ++across, column += shape.dilation)
                        if (row >= 0 && row < x.h && column >= 0 && column < x.w)
                            sum += load(x.at<float>(x.pixel(0, row, column)) + c, n) * load(own + (down * size + across) * LANES);
                put(out.data + pixel * out.stride + c, leaky(sum, splat(out.slope())), n);
            });
    }

    const int taps;
    const Floats weights;
};

}  // namespace

std::unique_ptr<PackedConv> pack_depthwise(const Launch&, const FoldedConv& conv) { return std::make_unique<Depthwise>(conv); }

}  // namespace dn::DN_TARGET::engine
