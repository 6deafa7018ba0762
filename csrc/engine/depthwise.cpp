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

// One vector of channels, along ROWS rows of the output. Rows made together share their loads.
template <int SIZE, int STRIDE, int ROWS>
struct Sweep {
    static constexpr int INPUT_ROWS = SIZE + (ROWS - 1) * STRIDE;
    const float* rows[INPUT_ROWS];  // of x, or zeros for the padding
    int64_t stride;
    int input_width, width, pad;
    const float* weights;  // the taps, and then the bias
    float slope;
    float* out;
    int64_t out_stride;
};

template <bool WHOLE, bool SWISH, int SIZE, int STRIDE, int ROWS>
void slide(const Sweep<SIZE, STRIDE, ROWS> sweep, int lanes) {
    constexpr int OPEN = (SIZE + STRIDE - 1) / STRIDE;  // sums that are under way in a row, the newest first
    const int n = WHOLE ? LANES : lanes;
    const Fused activate{SWISH, sweep.slope};  // settled when compiled, since swish takes registers
    Vec weights[SIZE * SIZE], sums[ROWS][OPEN];
#pragma GCC unroll 25
    for (int tap = 0; tap < SIZE * SIZE; ++tap) weights[tap] = load(sweep.weights + tap * LANES);
    const Vec bias = load(sweep.weights + SIZE * SIZE * LANES);
#pragma GCC unroll 16
    for (int i = 0; i < ROWS * OPEN; ++i) sums[i / OPEN][i % OPEN] = bias;

    int column = -sweep.pad, closing = 1 - OPEN;
    int64_t in = column * sweep.stride, out = closing * sweep.out_stride;
    const auto step = [&](bool at_edge) DN_LAMBDA {
#pragma GCC unroll 2
        for (int phase = 0; phase < STRIDE; ++phase, ++column, in += sweep.stride) {
            if (at_edge && (column < 0 || column >= sweep.input_width)) continue;
#pragma GCC unroll 16
            for (int row = 0; row < sweep.INPUT_ROWS; ++row) {
                Vec value = load(sweep.rows[row] + in, n);
                keep_in_register(value);
#pragma GCC unroll 16
                for (int i = 0; i < ROWS * OPEN; ++i) {
                    const int down = row - i / OPEN * STRIDE, across = phase + i % OPEN * STRIDE;
                    if (down >= 0 && down < SIZE && across < SIZE) sums[i / OPEN][i % OPEN] += value * weights[down * SIZE + across];
                }
            }
        }
#pragma GCC unroll 4
        for (int row = 0; row < ROWS; ++row) {
            if (!at_edge || closing >= 0) put(sweep.out + (out + row * sweep.width * sweep.out_stride), activate(sums[row][OPEN - 1]), n);
#pragma GCC unroll 5
            for (int age = OPEN - 1; age > 0; --age) sums[row][age] = sums[row][age - 1];
            sums[row][0] = bias;
        }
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

    void run(const Launch& launch, const ConvViews& views, Scratch scratch, const Wanted* wanted) const override {
        const View& x = views.x;
        const int stride = shape.dilation == 1 && shape.stride_y == shape.stride_x ? shape.stride_x : 0;
        const auto convolve = size == 3 && stride == 1   ? &Depthwise::sliding_rows<3, 1, REGISTERS == 32 ? 4 : 1>
                              : size == 3 && stride == 2 ? &Depthwise::sliding_rows<3, 2, REGISTERS == 32 ? 2 : 1>
                              : size == 5 && stride == 1 ? &Depthwise::sliding_rows<5, 1, 1>
                              : size == 5 && stride == 2 ? &Depthwise::sliding_rows<5, 2, 1>
                                                         : &Depthwise::any_row;
        share_out(launch, height, [&](int, int64_t begin, int64_t end) {
            for (int64_t row = begin; row < end;) {
                if (wanted && !wanted->has_rows(int(row), int(row))) {
                    ++row;
                    continue;
                }
                const Target out = Target::of(views, activation).from(row * width, 0);
                const int made = (this->*convolve)(x, int(row) * shape.stride_y - shape.pad, int(end - row), scratch.zeros, out);
                out.finish(int64_t(made) * width, channels);
                row += made;
            }
        });
    }

  private:
    float* weights_of(int channel) const { return &weights[int64_t(channel) * (taps + 1)]; }

    // These two make up to `wanted` rows, from x's row `top` on, and return how many.
    template <int SIZE, int STRIDE, int ROWS>
    int sliding_rows(const View& x, int top, int wanted, const float* zeros, const Target& out) const {
        if constexpr (ROWS > 1)
            if (wanted < ROWS) return sliding_rows<SIZE, STRIDE, ROWS / 2>(x, top, wanted, zeros, out);
        Sweep<SIZE, STRIDE, ROWS> sweep{{}, x.stride, x.w, width, shape.pad, nullptr, out.fused().slope, nullptr, out.stride};
        for (int c = 0; c < channels; c += LANES) {
            for (int i = 0; i < sweep.INPUT_ROWS; ++i) sweep.rows[i] = (top + i < 0 || top + i >= x.h ? zeros : x.at<float>(x.pixel(0, top + i, 0))) + c;
            sweep.weights = weights_of(c);
            sweep.out = out.data + c;
            const int lanes = least(LANES, channels - c);
            if (out.fused().is_swish)
                lanes == LANES ? slide<true, true>(sweep, LANES) : slide<false, true>(sweep, lanes);
            else
                lanes == LANES ? slide<true, false>(sweep, LANES) : slide<false, false>(sweep, lanes);
        }
        return ROWS;
    }

    int any_row(const View& x, int top, int, const float*, const Target& out) const {
        for (int pixel = 0; pixel < width; ++pixel)
            each_vector(channels, [&](int64_t c, int n) DN_LAMBDA {
                const float* own = weights_of(int(c));
                Vec sum = load(own + taps * LANES);
                for (int down = 0, row = top; down < size; ++down, row += shape.dilation)
                    for (int across = 0, column = pixel * shape.stride_x - shape.pad; across < size; ++across, column += shape.dilation)
                        if (row >= 0 && row < x.h && column >= 0 && column < x.w)
                            sum += load(x.at<float>(x.pixel(0, row, column)) + c, n) * load(own + (down * size + across) * LANES);
                put(out.data + pixel * out.stride + c, out.fused()(sum), n);
            });
        return 1;
    }

    const int taps;
    const Floats weights;
};

}  // namespace

std::unique_ptr<PackedConv> pack_depthwise(const Launch&, const FoldedConv& conv) { return std::make_unique<Depthwise>(conv); }

}  // namespace dn::DN_TARGET::engine
