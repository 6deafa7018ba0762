// Depthwise filters: each lane is a channel. Eight or nine sums are in flight at a time, which is
// what it takes to hide the latency of two FMA units.
#include "cpu/filter.h"

namespace dn::DN_TARGET {
namespace {

class Depthwise : public Filter {
  public:
    Depthwise(const View& weights, const Taps& taps)
        : together(taps.together), channels(weights.n * together), offsets(taps.offsets), values(Floats::unset(offsets.size() * channels)) {
        for (size_t tap = 0; tap < offsets.size(); ++tap)
            for (int c = 0; c < channels; ++c)
                values[tap * channels + c] = *weights.at<float>(weights.pixel(c % weights.n, 0, taps.indices[tap]));
    }

    void apply(int pixels, const float* in, const int32_t* bases, const Scattered& out, Lookahead lookahead) const override {
        lookahead.spread_over(pixels / (8 * together) * ceil_div(channels, LANES));
        int first = 0;
        for (; first + 8 * together <= pixels; first += 8 * together) apply_to<8>(in, bases + first, {out.data, out.rows + first}, lookahead);
        for (; first < pixels; first += together) apply_to<1>(in, bases + first, {out.data, out.rows + first}, lookahead);
    }

  private:
    int together, channels;
    Offsets offsets;
    Floats values;

    template <int ROWS>
    DN_INLINE void apply_to(const float* in, const int32_t* bases, const Scattered out, Lookahead& lookahead) const {
        const int64_t count = channels;
        const int32_t *first_tap = offsets.data(), *end_tap = first_tap + offsets.size();
        const float* all_weights = values.data();
        int64_t rows[ROWS], out_rows[ROWS];
#pragma GCC unroll 8
        for (int i = 0; i < ROWS; ++i) {
            rows[i] = bases[i * together];
            out_rows[i] = out.rows[i * together];
        }
        each_vector(count, [=, &lookahead](int64_t c, int n) DN_LAMBDA {
            lookahead.advance();
            Vec sums[ROWS] = {};
            const float* weights = all_weights + c;
            for (const int32_t* tap = first_tap; tap != end_tap; ++tap, weights += count) {
                const Vec weight = load(weights);
                const float* corner = in + c + *tap;
#pragma GCC unroll 8
                for (int i = 0; i < ROWS; ++i) sums[i] += load(corner + rows[i]) * weight;
            }
#pragma GCC unroll 8
            for (int i = 0; i < ROWS; ++i) put(out.data + c + out_rows[i], sums[i], n);
        });
    }
};

class DepthwiseGradient : public FilterGradient {
  public:
    DepthwiseGradient(const View& weights, const Taps& taps)
        : together(taps.together), channels(weights.n), stride(round_up(channels * together, LANES)), offsets(taps.offsets),
          sums(Floats::zeros(offsets.size() * stride)) {}

    void add(int pixels, const float* x, const int32_t* bases, const float* dz, int64_t dz_stride, Lookahead lookahead) override {
        // Blocks of pixels stay in the first-level cache while each vector of channels passes over them.
        const int block = int(most<int64_t>(16, 512 / stride)) * together;
        lookahead.spread_over(ceil_div(pixels, block) * stride / LANES * ceil_div(offsets.size(), TAPS));
        for (int first = 0; first < pixels; first += block)
            for (int c = 0; c < stride; c += LANES)
                for (size_t tap = 0; tap < offsets.size(); tap += TAPS) {
                    lookahead.advance();
                    add_taps(tap, c, least(block, pixels - first), x + c, bases + first, dz + first * dz_stride + c, dz_stride);
                }
    }

    void unpack(int first_filter, int end_filter, float* out, bool accumulate) const override {
        const int64_t taps = offsets.size();
        for (int c = first_filter; c < end_filter; ++c)
            for (int64_t tap = 0; tap < taps; ++tap) {
                float sum = accumulate ? out[c * taps + tap] : 0;
                for (int pixel = 0; pixel < together; ++pixel) sum += sums[tap * stride + pixel * channels + c];
                out[c * taps + tap] = sum;
            }
    }

  private:
    static constexpr int TAPS = 9;
    int together, channels;
    int64_t stride;
    Offsets offsets;
    Floats sums;

    DN_INLINE void add_taps(size_t first, int c, int pixels, const float* x, const int32_t* bases, const float* dz,
                            int64_t dz_stride) {
        const float* rows[TAPS];
        Vec totals[TAPS] = {};
#pragma GCC unroll 9
        for (int i = 0; i < TAPS; ++i) rows[i] = x + offsets[least(first + i, offsets.size() - 1)];
        for (const int32_t* base = bases; base < bases + pixels; base += together, dz += together * dz_stride) {
            const Vec gradient = load(dz);
#pragma GCC unroll 9
            for (int i = 0; i < TAPS; ++i) totals[i] += load(rows[i] + *base) * gradient;
        }
#pragma GCC unroll 9
        for (int i = 0; i < TAPS; ++i)
            if (first + i < offsets.size()) {
                float* sum = &sums[(first + i) * stride + c];
                put(sum, load(sum) + totals[i]);
            }
    }
};

}  // namespace

std::unique_ptr<Filter> depthwise_filter(const View& weights, const Taps& taps) {
    return std::make_unique<Depthwise>(weights, taps);
}

std::unique_ptr<FilterGradient> depthwise_gradient(const View& weights, const Taps& taps) {
    return std::make_unique<DepthwiseGradient>(weights, taps);
}

}  // namespace dn::DN_TARGET
