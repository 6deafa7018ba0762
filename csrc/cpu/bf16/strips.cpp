#include "cpu/bf16/strips.h"

#include <numeric>

#include "cpu/bf16/shares.h"

namespace dn::DN_TARGET::blocked {
namespace {

// How the work is cut: the places into shares, and the blocks of outputs into parts. Each part packs
// its share's inputs again, and each share goes through its part's weights again.
class Split {
  public:
    // `weight_cost` is that of one weight to a share, where one input to a part costs 1.
    Split(int threads, const Grid& grid, int inputs, int outputs, double weight_cost)
        : rows(ceil_div(grid.places, BLOCK)), columns(Blocks::all(outputs).count) {
        const double depth = double(inputs) * grid.taps.size();
        double best = INFINITY;
        for (int tried = 1; tried <= least(threads, columns); ++tried) {
            const int tried_shares = int(least<int64_t>(threads / tried, rows));
            const double height = double(ceil_div(rows, tried_shares)), width = double(ceil_div(columns, tried));
            const double cost = height * width * (depth * PRODUCT_COST + BLOCK) + width * depth * weight_cost + height * inputs;
            if (cost >= best) continue;
            best = cost;
            parts = tried;
            shares = tried_shares;
        }
    }

    Blocks blocks(int worker) const {
        const int part = worker % parts, first = columns * part / parts;
        return {first, columns * (part + 1) / parts - first};
    }
    int share(int worker) const { return worker / parts; }

    // Makes more shares than threads, if each would still have this many places.
    void balance(const Launch& launch, int64_t places) {
        if (parts == 1) shares = most(shares, balanced_workers(launch, rows, ceil_div(places, BLOCK)));
    }

    // The places of the longest strip, if `wanted` would be best.
    int64_t strip_places(int64_t wanted) const {
        const int64_t share_rows = ceil_div(rows, shares);
        return BLOCK * ceil_div(share_rows, ceil_div(share_rows, ceil_div(wanted, BLOCK)));
    }

    // Calls body(first, count, next_count) for a worker's strips.
    template <class Body>
    void each_strip(int worker, int64_t places, Body body) const {
        const int64_t end = rows * (share(worker) + 1) / shares * BLOCK;
        for (int64_t first = rows * share(worker) / shares * BLOCK; first < end; first += places)
            body(first, least(places, end - first), least(places, end - first - places));
    }

    int shares = 1, parts = 1;

  private:
    static constexpr double PRODUCT_COST = 0.2;  // of one input times a block of outputs
    int64_t rows;
    int columns;
};

// Holds a thread's multiplier ready.
class Session {
  public:
    explicit Session(const Multiplier& chosen) : multiplier(chosen) { multiplier.begin(); }
    ~Session() { multiplier.end(); }

  private:
    const Multiplier& multiplier;
};

// Sums of z and z² over the lines of one block. They are taken about the first line, so that they do
// not cancel when the mean dwarfs the spread. The halves are the even and the odd channels.
struct Moments {
    Vec pivots[2] = {}, sums[2] = {}, squares[2] = {};
    int64_t count = 0;

    DN_INLINE void add(Vec even, Vec odd) {
        if (count++ == 0) {
            pivots[0] = even;
            pivots[1] = odd;
        }
        const Vec first = even - pivots[0], second = odd - pivots[1];
        sums[0] += first;
        sums[1] += second;
        squares[0] += first * first;
        squares[1] += second * second;
    }
};

// Where a strip's results go: one plane of a tensor.
class Destination {
  public:
    Destination(const Grid& layout, int64_t places, ChannelSums* channel_sums, int worker_index)
        : grid(layout), pixels(places), sums(channel_sums), worker(worker_index) {}

    void aim(const Plane& plane, const View& tensor, int64_t first, int64_t count) {
        view = tensor;
        streams = view.dtype == Dtype::bf16 && view.c % BLOCK == 0 && view.stride % BLOCK == 0 && is_streamed(view) &&
                  reinterpret_cast<uintptr_t>(view.data) % LINE_BYTES == 0;
        grid.each_run(
            plane, first, count,
            [&](int64_t i, int64_t pixel, int64_t length) {
                for (int64_t j = 0; j < length; ++j) pixels[i + j] = (pixel + j * plane.step_x) * tensor.stride;
            },
            [&](int64_t i, int64_t length) { std::fill_n(&pixels[i], length, PADDING); });
    }

    void prefetch(int64_t place, int block) const {
        if (view.dtype != Dtype::bf16 || streams) return;
        const bf16* out = view.at<bf16>(0) + block * BLOCK;
        for (int i = 0; i < BLOCK; ++i) __builtin_prefetch(out + most<int64_t>(pixels[place + i], 0), 1);
    }

    void write(const float* results, int64_t place, int block) {
        if (view.dtype == Dtype::f32)
            sums ? write_as<float, true>(results, place, block) : write_as<float, false>(results, place, block);
        else
            sums ? write_as<bf16, true>(results, place, block) : write_as<bf16, false>(results, place, block);
    }

    // Follows the last write of a block.
    void finish(int block) {
        if (!sums) return;
        for (int c = 0; c < least(BLOCK, view.c - block * BLOCK); ++c)
            sums->add_about(worker, block * BLOCK + c, moments.pivots[c % 2][c / 2], moments.count, moments.sums[c % 2][c / 2],
                            moments.squares[c % 2][c / 2]);
        moments = {};
    }

  private:
    static constexpr int64_t PADDING = -1;
    const Grid& grid;
    View view;
    bool streams = false;
    std::vector<int64_t> pixels;  // each place's offset in the tensor
    ChannelSums* sums;
    int worker;
    Moments moments;

    template <class T, bool SUMMED>
    void write_as(const float* results, int64_t place, int block) {
        T* out = view.at<T>(0) + block * BLOCK;
        const int64_t* offsets = &pixels[place];
        const uint32_t used = first_of_line(view.c - block * BLOCK);
        const bool past_cache = streams;
        Moments running = moments;
        for (int i = 0; i < BLOCK; ++i) {
            if (offsets[i] == PADDING) continue;
            const Vec low = load(results + i * BLOCK), high = load(results + i * BLOCK + LANES);
            if constexpr (std::is_same_v<T, bf16>) {
                const Line line = rounded(low, high);
                if (past_cache)
                    _mm512_stream_si512(reinterpret_cast<Line*>(out + offsets[i]), line);
                else
                    _mm512_mask_storeu_epi16(out + offsets[i], used, line);
                if (SUMMED) running.add(Vec(Bits(line) << 16), Vec(Bits(line) & 0xffff0000u));
            } else {
                _mm512_mask_storeu_ps(out + offsets[i], uint16_t(used), low);
                _mm512_mask_storeu_ps(out + offsets[i] + LANES, uint16_t(used >> LANES), high);
                const auto evens = Line(2 * lane_numbers()), odds = Line(2 * lane_numbers() + 1);
                if (SUMMED) running.add(_mm512_permutex2var_ps(low, evens, high), _mm512_permutex2var_ps(low, odds, high));
            }
        }
        if (SUMMED) moments = running;
    }
};

// Multiplies a strip by some panels of the weights. Each block is written while the next is multiplied.
void convolve(const Multiplier& multiplier, const Strip& strip, const std::vector<int64_t>& offsets, int64_t count, const Panels& panels,
              Blocks blocks, Destination& destination, Lookahead& lookahead) {
    alignas(64) float results[2][STEP];
    const int64_t rows = count / BLOCK;
    const int lines = int(ceil_div(BLOCK, rows));
    for (int block = blocks.first; block < blocks.first + blocks.count; ++block) {
        const bf16* next = panels.panel(block + 1 < blocks.first + blocks.count ? block + 1 : blocks.first);
        for (int64_t row = 0; row <= rows; ++row) {
            if (row < rows) {
                const bool is_left = row * lines < BLOCK && panels.steps > 4;
                const Prefetch prefetch = is_left ? Prefetch{next + row * lines * panels.steps * BLOCK, lines} : Prefetch{};
                lookahead.advance();
                destination.prefetch(row * BLOCK, block);
                multiplier.multiply(panels.times(strip.data() + row * STEP, offsets.data(), block), prefetch, results[row % 2]);
            }
            if (row > 0) destination.write(results[(row - 1) % 2], (row - 1) * BLOCK, block);
        }
        destination.finish(block);
    }
}

// The places of a strip that takes `lines` of scratch for each, within a share of the cache.
int64_t fitting_places(const Convolution& conv, int64_t lines) {
    const int64_t halo = conv.grid.before + conv.grid.after, fitting = conv.multiplier.cache_bytes * 5 / 16 / (lines * int64_t(sizeof(Line)));
    // Long strips pay for their margins and for going through the weights. Otherwise short ones are faster.
    const int64_t enough = most<int64_t>(16 * halo, conv.weights.size() / 64);
    return most<int64_t>(most<int64_t>(least(fitting, enough), 2 * halo), 256);
}

// The taps that reach one plane of the input, and their weights.
struct Phase {
    std::vector<int> taps;
    Panels panels;

    static Phase of(const Convolution& conv, int plane) {
        std::vector<int> taps;
        for (size_t tap = 0; tap < conv.grid.taps.size(); ++tap)
            if (conv.grid.taps[tap].plane == plane) taps.push_back(int(tap));
        return {taps, Panels(conv.launch, conv.weights, taps, true)};
    }
};

// One worker's sum of the weights' gradient, for some blocks of channels: dz transposed, times x.
class WeightGradient {
  public:
    WeightGradient(const Convolution& convolution, Blocks channels, int64_t places, float* sums)
        : conv(convolution), grid(conv.grid), x(1, channels, places, grid.before, grid.after),
          pair_step((places / 2 + grid.before + grid.after) * 2 * BLOCK), x_pairs(grid.planes.size() * channels.count * pair_step),
          dz_pairs(places * BLOCK), offsets(places / BLOCK), out(sums) {
        for (size_t step = 0; step < offsets.size(); ++step) offsets[step] = step * STEP;
    }

    void announce(int64_t first, int64_t count, Lookahead& lookahead) const { x.announce(grid, grid.planes[0], conv.x, first, count, lookahead); }

    void add(const Strip& dz, int64_t first, int64_t count) {
        for (size_t plane = 0; plane < grid.planes.size(); ++plane) {
            x.load(grid, grid.planes[plane], 0, conv.x, first, count);
            for (int block = 0; block < x.blocks.count; ++block)
                pair_as_right(x.data() + x.offset(0, block, -grid.before), count / 2 + grid.before + grid.after, count / 2,
                              pairs(int(plane), block, -grid.before));
        }
        for (int filters = 0; filters < dz.blocks.count; ++filters) {
            pair_as_left(dz.data() + dz.offset(0, filters, 0), count / 2, count / 2, used_of(conv.weights.n, filters), dz_pairs.data());
            add_filters(filters * BLOCK, int(count / BLOCK));
        }
        is_started = true;
    }

  private:
    const Convolution& conv;
    const Grid& grid;
    Strip x;
    int64_t pair_step;
    Halves x_pairs, dz_pairs;
    std::vector<int64_t> offsets;
    float* out;
    bool is_started = false;

    bf16* pairs(int plane, int block, int64_t place) const {
        return x_pairs.data() + (plane * x.blocks.count + block) * pair_step + (grid.before + place) * 2 * BLOCK;
    }

    void add_filters(int filter, int steps) {
        alignas(64) float results[STEP];
        const View& weights = conv.weights;
        const int64_t filter_size = weights.size() / weights.n;
        const int filters = least(BLOCK, weights.n - filter);
        for (size_t tap = 0; tap < grid.taps.size(); ++tap)
            for (int block = 0; block < x.blocks.count; ++block) {
                const int channel = (x.blocks.first + block) * BLOCK;
                float* corner = out + filter * filter_size + tap * weights.c + channel;
                for (int i = 0; i < filters; ++i) {
                    __builtin_prefetch(corner + i * filter_size, 1, 2);
                    __builtin_prefetch(corner + i * filter_size + LANES, 1, 2);
                }
                const bf16* right = pairs(grid.taps[tap].plane, block, grid.taps[tap].shift);
                conv.multiplier.multiply({dz_pairs.data(), offsets.data(), right, steps, filters, least(BLOCK, weights.c - channel)}, {}, results);
                const uint32_t used = first_of_line(weights.c - channel), kept = is_started ? used : 0;
                for (int i = 0; i < filters; ++i)
                    for (int lane = 0; lane < BLOCK; lane += LANES) {
                        float* sum = corner + i * filter_size + lane;
                        const Vec before = is_started ? Vec(_mm512_maskz_loadu_ps(uint16_t(kept >> lane), sum)) : Vec{};
                        _mm512_mask_storeu_ps(sum, uint16_t(used >> lane), before + load(results + i * BLOCK + lane));
                    }
            }
    }
};

}  // namespace

void forward(const Convolution& conv, const View& z, const View& unfolded, const Norm& norm) {
    const Grid& grid = conv.grid;
    const Blocks inputs = Blocks::all(conv.weights.c);
    const int planes = int(grid.planes.size());
    std::vector<int> taps(grid.taps.size());
    std::iota(taps.begin(), taps.end(), 0);
    const Panels panels(conv.launch, conv.weights, taps, false);
    Split split(conv.launch.threads, grid, conv.weights.c, z.c, 1);
    const int64_t fitting = fitting_places(conv, planes * inputs.count);
    split.balance(conv.launch, most<int64_t>(fitting, 1024 * 64 / z.c));
    const int64_t places = split.strip_places(fitting);
    const int workers = split.shares * split.parts;
    ChannelSums sums(workers, norm.table.c);
    in_shares(conv.launch, workers, workers, [&](int worker, int64_t, int64_t) {
        const Session session(conv.multiplier);
        const Strip x(planes, inputs, places, grid.before, grid.after);
        Destination destination(grid, places, norm.table ? &sums : nullptr, worker);
        std::vector<int64_t> offsets;
        for (int block = 0; block < inputs.count; ++block)
            for (const Tap& tap : grid.taps) offsets.push_back(x.offset(tap.plane, block, tap.shift));
        split.each_strip(worker, places, [&](int64_t first, int64_t count, int64_t next_count) {
            Lookahead lookahead;
            x.announce(grid, grid.planes[0], conv.x, first + count, next_count, lookahead);
            lookahead.spread_over(count / BLOCK * split.blocks(worker).count);
            for (int plane = 0; plane < planes; ++plane) x.load(grid, grid.planes[plane], plane, conv.x, first, count);
            destination.aim(grid.output, z, first, count);
            convolve(conv.multiplier, x, offsets, count, panels, split.blocks(worker), destination, lookahead);
        });
    });
    if (norm.table) sums.finish_moments(unfolded, norm);
}

// A part is some of the input's channels, in both gradients, so the two share each strip of dz.
void backward(const Convolution& conv, const Packer& gradient, const View& dx, const View& dweights) {
    const Grid& grid = conv.grid;
    const Blocks filters = Blocks::all(conv.weights.n);
    const int planes = int(grid.planes.size());
    std::vector<Phase> phases;
    for (int plane = 0; plane < planes && dx; ++plane) phases.push_back(Phase::of(conv, plane));
    Split split(conv.launch.threads, grid, conv.weights.n, conv.weights.c, 4);
    const int64_t fitting = fitting_places(conv, filters.count + planes * split.blocks(0).count);
    // Each share has a sum of the weights' gradient to itself, which is to be small beside its pixels.
    split.balance(conv.launch, most<int64_t>(most<int64_t>(fitting, 1024 * 64 / conv.weights.n), 16 * conv.weights.size() / conv.weights.n));
    const int64_t places = split.strip_places(fitting);
    const int workers = split.shares * split.parts;
    const GradientShares shares(dweights, split.shares);
    in_shares(conv.launch, workers, workers, [&](int worker, int64_t, int64_t) {
        const Session session(conv.multiplier);
        const Strip dz(1, filters, places, dx ? grid.after : 0, dx ? grid.before : 0);
        Destination destination(grid, places, nullptr, worker);
        std::vector<std::vector<int64_t>> offsets(phases.size());
        for (size_t plane = 0; plane < phases.size(); ++plane)
            for (int block = 0; block < filters.count; ++block)
                for (const int tap : phases[plane].taps) offsets[plane].push_back(dz.offset(0, block, -grid.taps[tap].shift));
        std::unique_ptr<WeightGradient> sum;
        if (dweights) sum = std::make_unique<WeightGradient>(conv, split.blocks(worker), places, shares[split.share(worker)].at<float>(0));
        split.each_strip(worker, places, [&](int64_t first, int64_t count, int64_t next_count) {
            Lookahead lookahead;
            if (sum && dx && split.parts == 1) sum->announce(first, count, lookahead);
            dz.announce(grid, grid.output, gradient, first + count, next_count, lookahead);
            lookahead.spread_over(count / BLOCK * split.blocks(worker).count * planes);
            dz.load(grid, grid.output, 0, gradient, first, count);
            for (size_t plane = 0; plane < phases.size(); ++plane) {
                destination.aim(grid.planes[plane], dx, first, count);
                convolve(conv.multiplier, dz, offsets[plane], count, phases[plane].panels, split.blocks(worker), destination, lookahead);
            }
            if (sum) sum->add(dz, first, count);
        });
    });
    shares.add_up(conv.launch);
}

}  // namespace dn::DN_TARGET::blocked
