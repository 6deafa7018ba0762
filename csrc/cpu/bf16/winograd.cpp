// z = At [(G w Gt) . (Bt x B)] A on tiles of 2x2 outputs: 16 products in place of 36. F(4x4) would save
// more, but magnifies bf16's rounding tenfold. Tiles are taken a chunk at a time. Their inputs are
// transformed once, and then stream past each block of filters, whose weights stay in the cache.
// If all of a layer's weights fit there, each thread takes small chunks of its own. Otherwise the
// threads share a large chunk, and each takes some of the filters.
#include "cpu/bf16/winograd.h"

#include "cpu/bf16/shares.h"
#include "cpu/norm.h"

namespace dn::DN_TARGET::blocked::winograd {
namespace {

constexpr int POINTS = 16;
constexpr int PRODUCT_STEP = STEP + LANES;  // so that a tile's points lie in different cache sets
constexpr int MOST_TILES = 512;  // at a time: one block of their gradients fills half of the cache
constexpr int CACHED_WEIGHTS = 128 * 160;  // filters times channels: transformed, they fit the cache
constexpr int OWN_LINES = 512;  // tiles times blocks, in a chunk that one thread has to itself
constexpr int LEAST_CHANNELS = 32;  // in a thinner layer the transforms cost what the products save

// Applies a transform of one axis, from IN values to OUT, down the columns and then along the rows.
template <int IN, int OUT, class Transform>
DN_INLINE void in_both_axes(const Vec (&in)[IN * IN], Vec (&out)[OUT * OUT], Transform transform) {
    Vec middle[OUT * IN];
#pragma GCC unroll 4
    for (int i = 0; i < IN; ++i) transform(in + i, middle + i, IN);
#pragma GCC unroll 4
    for (int i = 0; i < OUT; ++i) transform(middle + i * IN, out + i * OUT, 1);
}

// In each, `s` is the step between values.
constexpr auto OF_INPUT = [](const Vec* d, Vec* v, int s) DN_LAMBDA {
    v[0] = d[0] - d[2 * s];
    v[s] = d[s] + d[2 * s];
    v[2 * s] = d[2 * s] - d[s];
    v[3 * s] = d[s] - d[3 * s];
};
constexpr auto OF_WEIGHTS = [](const Vec* g, Vec* u, int s) DN_LAMBDA {
    u[0] = g[0];
    u[s] = (g[0] + g[2 * s] + g[s]) * .5f;
    u[2 * s] = (g[0] + g[2 * s] - g[s]) * .5f;
    u[3 * s] = g[2 * s];
};
constexpr auto TO_OUTPUT = [](const Vec* m, Vec* z, int s) DN_LAMBDA {
    z[0] = m[0] + m[s] + m[2 * s];
    z[s] = m[s] - m[2 * s] - m[3 * s];
};
// The transposes of the last two, for the weights' gradient.
constexpr auto OF_GRADIENT = [](const Vec* z, Vec* m, int s) DN_LAMBDA {
    m[0] = z[0];
    m[s] = z[0] + z[s];
    m[2 * s] = z[0] - z[s];
    m[3 * s] = -z[s];
};
constexpr auto TO_WEIGHTS = [](const Vec* u, Vec* g, int s) DN_LAMBDA {
    g[0] = u[0] + (u[s] + u[2 * s]) * .5f;
    g[s] = (u[s] - u[2 * s]) * .5f;
    g[2 * s] = u[3 * s] + (u[s] + u[2 * s]) * .5f;
};

// Some rows of tiles, counted through all the images. Their tiles go in groups of 32.
struct Chunk {
    int height, width, down, across;  // of an image, in pixels and in tiles
    int64_t first_row;
    int rows;

    int tiles() const { return rows * across; }
    int groups() const { return int(ceil_div(tiles(), BLOCK)); }
    int64_t image(int row) const { return (first_row + row) / down; }
    int top(int row) const { return int((first_row + row) % down) * 2; }
    int64_t first_pixel(int row) const { return (image(row) * height + top(row)) * width; }
};

bool is_cached(const View& weights) { return weights.n * weights.c <= CACHED_WEIGHTS; }

class Chunks {
  public:
    Chunks(const Launch& launch, const View& pixels, const View& weights)
        : team(launch), tensor(pixels), down(int(ceil_div(tensor.h, 2))), across(int(ceil_div(tensor.w, 2))), rows(int64_t(tensor.n) * down) {
        const int own_tiles = most(OWN_LINES / Blocks::all(most(weights.n, weights.c)).count, 2 * BLOCK);
        count = ceil_div(rows, most((is_cached(weights) ? own_tiles : MOST_TILES) / across, 1));
        if (!is_cached(weights)) return;
        count = least(rows, round_up(count, launch.threads));
        workers = balanced_workers(launch, count, 2);
        team.threads = 1;
    }

    // Calls body(team, worker, chunk, is_first) for each chunk. `is_first` is of the worker's chunks.
    template <class Body>
    void each(const Launch& launch, Body body) const {
        const auto run = [&](int worker, int64_t begin, int64_t end) {
            for (int64_t i = begin; i < end; ++i)
                body(team, worker, Chunk{tensor.h, tensor.w, down, across, rows * i / count, int(rows * (i + 1) / count - rows * i / count)}, i == begin);
        };
        workers > 1 ? in_shares(launch, workers, count, run) : run(0, 0, count);
    }

    int workers = 1;

  private:
    Launch team;  // of one chunk
    View tensor;
    int down, across;
    int64_t rows, count;
};

// Transformed tiles, as groups x points x blocks of 32 tiles x 32 channels.
class Tiles {
  public:
    Tiles(const Chunk& tiled, int block_count)
        : chunk(tiled), blocks(block_count), point_step(blocks * STEP + BLOCK), values(chunk.groups() * POINTS * point_step) {
        const int last = chunk.groups() - 1, used = used_of(chunk.tiles(), last);
        for (int step = 0; step < POINTS * blocks && used < BLOCK; ++step)
            std::memset(at(last, step / blocks, step % blocks) + used * BLOCK, 0, (BLOCK - used) * sizeof(Line));
    }

    bf16* at(int group, int point, int block) const { return values.data() + (group * POINTS + point) * point_step + block * STEP; }

    // Fills some rows from the SIDE x SIDE pixels round each tile, in the source's blocks from `first_block`.
    template <int SIDE, class Transform>
    void fill(const Packer& source, int first_block, int begin, int end, Transform transform) const {
        constexpr int MARGIN = SIDE / 2 - 1;
        const int64_t row_step = int64_t(2 * chunk.across + 2 * MARGIN) * BLOCK, block_step = SIDE * row_step + BLOCK;
        const Halves lines(blocks * block_step);
        for (int64_t i = 0; i < blocks * SIDE; ++i) {
            bf16* line = lines.data() + i / SIDE * block_step + i % SIDE * row_step;
            std::memset(line, 0, MARGIN * sizeof(Line));
            std::memset(line + (MARGIN + chunk.width) * BLOCK, 0, (row_step - (MARGIN + chunk.width) * BLOCK) * sizeof(bf16));
        }
        for (int row = begin; row < end; ++row) {
            const int top = chunk.top(row), kept = row > begin && top > 0 ? SIDE - 2 : 0;  // rows that the tiles above had too
            bf16* rows[SIDE];
            for (int i = 0; i < SIDE; ++i) {
                const int y = top + i - MARGIN;
                rows[i] = lines.data() + (top + i) % SIDE * row_step;
                if (i < kept) continue;
                bf16* out = rows[i] + MARGIN * BLOCK;
                if (y >= 0 && y < chunk.height)
                    source.pack((chunk.image(row) * chunk.height + y) * chunk.width, 1, chunk.width, {first_block, blocks}, out, block_step);
                else
                    for (int block = 0; block < blocks; ++block) std::memset(out + block * block_step, 0, chunk.width * sizeof(Line));
            }
            for (int block = 0; block < blocks; ++block)
                for (int column = 0; column < chunk.across; ++column)
                    put_tile(rows, block * block_step + 2 * column * BLOCK, row * chunk.across + column, block, transform);
        }
    }

    const Chunk chunk;
    const int blocks;
    const int64_t point_step;  // an odd number of lines, so that a tile's points lie in different cache sets

  private:
    Halves values;

    template <int SIDE, class Transform>
    DN_INLINE void put_tile(bf16* const (&rows)[SIDE], int64_t corner, int tile, int block, Transform transform) const {
        Vec points[2][POINTS];
#pragma GCC unroll 2
        for (int half = 0; half < 2; ++half) {
            Vec pixels[SIDE * SIDE];
#pragma GCC unroll 16
            for (int i = 0; i < SIDE * SIDE; ++i) pixels[i] = load(rows[i / SIDE] + corner + i % SIDE * BLOCK + half * LANES);
            in_both_axes<SIDE, 4>(pixels, points[half], transform);
        }
        bf16* out = at(tile / BLOCK, 0, block) + tile % BLOCK * BLOCK;
#pragma GCC unroll 16
        for (int point = 0; point < POINTS; ++point) put_line(out + point * point_step, rounded(points[0][point], points[1][point]));
    }
};

Tiles inputs_of(const Launch& launch, const Chunk& chunk, const Packer& source, int channels) {
    Tiles tiles(chunk, Blocks::all(channels).count);
    balanced(launch, chunk.rows, 2, [&](int, int64_t begin, int64_t end) { tiles.fill<4>(source, 0, int(begin), int(end), OF_INPUT); });
    return tiles;
}

std::vector<int64_t> steps_of(int count, int64_t distance) {
    std::vector<int64_t> offsets(count);
    for (int i = 0; i < count; ++i) offsets[i] = i * distance;
    return offsets;
}

// One block of outputs as right operands, points x blocks of inputs. `transposed` gives the input's gradient.
void transform_weights(const View& weights, int output_block, int input_blocks, bool transposed, bf16* out) {
    const Floats scratch = Floats::unset(POINTS * STEP);
    for (int block = 0; block < input_blocks; ++block) {
        const int filter = (transposed ? block : output_block) * BLOCK, channel = (transposed ? output_block : block) * BLOCK;
        const int filters = least(BLOCK, weights.n - filter), channels = least(BLOCK, weights.c - channel);
        for (int i = 0; i < filters; ++i)
            each_vector(channels, [&](int64_t c, int n) DN_LAMBDA {
                const float* corner = weights.at<float>(weights.pixel(filter + i, 0, 0)) + channel + c;
                Vec taps[9], points[POINTS];
#pragma GCC unroll 9
                for (int tap = 0; tap < 9; ++tap) taps[tap] = load(corner + (transposed ? 8 - tap : tap) * weights.stride, n);
                in_both_axes<3, 4>(taps, points, OF_WEIGHTS);
#pragma GCC unroll 16
                for (int point = 0; point < POINTS; ++point) put(&scratch[point * STEP + i * BLOCK + c], points[point]);
            });
        for (int point = 0; point < POINTS; ++point)
            pack_block(&scratch[point * STEP], BLOCK, filters, channels, transposed, out + (int64_t(point) * input_blocks + block) * STEP);
    }
}

// The transformed weights: all at once if they fit the cache, and otherwise a block of outputs at a time.
class Filters {
  public:
    Filters(const Launch& launch, const View& plain, bool is_transposed)
        : inputs(is_transposed ? plain.n : plain.c), weights(plain), transposed(is_transposed),
          block_size(int64_t(POINTS) * Blocks::all(inputs).count * STEP),
          kept(is_cached(weights) ? Blocks::all(transposed ? weights.c : weights.n).count : 0), values(kept * block_size) {
        parallel(launch, kept, [&](int, int64_t begin, int64_t end) {
            for (int block = int(begin); block < end; ++block) transform(block, values.data() + block * block_size);
        });
    }

    template <class Use>
    void with_block(int block, Use use) const {
        if (kept) return use(values.data() + block * block_size);
        const Halves own(block_size);
        transform(block, own.data());
        use(own.data());
    }

    const int inputs;

  private:
    View weights;
    bool transposed;
    int64_t block_size;
    int kept;
    Halves values;

    void transform(int block, bf16* out) const { transform_weights(weights, block, Blocks::all(inputs).count, transposed, out); }
};

// Calls use(c, n, points) for each vector of one row of the 16 products.
template <class Use>
DN_INLINE void each_product(const float* row, int channels, Use use) {
    each_vector(channels, [&](int64_t c, int n) DN_LAMBDA {
        Vec points[POINTS];
#pragma GCC unroll 16
        for (int point = 0; point < POINTS; ++point) points[point] = load(row + point * PRODUCT_STEP + c);
        use(c, n, points);
    });
}

template <class T>
void write_outputs(const Chunk& chunk, int group, const float* products, const View& out, int channel) {
    for (int tile = group * BLOCK; tile < least(chunk.tiles(), (group + 1) * BLOCK); ++tile) {
        const int row = tile / chunk.across, y = chunk.top(row), x = tile % chunk.across * 2;
        T* corner = out.at<T>(out.pixel(int(chunk.image(row)), y, x)) + channel;
        each_product(products + tile % BLOCK * BLOCK, least(BLOCK, out.c - channel), [&](int64_t c, int n, const Vec(&points)[POINTS]) DN_LAMBDA {
            Vec pixels[4];
            in_both_axes<4, 2>(points, pixels, TO_OUTPUT);
#pragma GCC unroll 4
            for (int i = 0; i < 4; ++i)
                if (y + i / 2 < out.h && x + i % 2 < out.w) put(corner + (i / 2 * out.w + i % 2) * out.stride + c, pixels[i], n);
        });
    }
}

// The work is blocks x parts. There are several parts only if threads would else stand idle.
template <class Body>
void each_block(const Launch& launch, int blocks, int most_parts, Body body) {
    const int parts = least(int(ceil_div(launch.threads, blocks)), most_parts);
    in_shares(launch, blocks * parts, blocks * parts, [&](int unit, int64_t, int64_t) {
        body(unit / parts, most_parts * (unit % parts) / parts, most_parts * (unit % parts + 1) / parts);
    });
}

void convolve(const Launch& launch, const Multiplier& multiplier, const Tiles& tiles, const Filters& filters, const View& out) {
    const std::vector<int64_t> offsets = steps_of(tiles.blocks, STEP);
    each_block(launch, Blocks::all(out.c).count, tiles.chunk.groups(), [&](int block, int first_group, int end_group) {
        const Floats products = Floats::unset(POINTS * PRODUCT_STEP);
        filters.with_block(block, [&](const bf16* panels) {
            Operands operands = {nullptr, offsets.data(), nullptr, tiles.blocks, BLOCK, used_of(out.c, block), 1, used_of_last(filters.inputs)};
            for (int group = first_group; group < end_group; ++group) {
                operands.rows = used_of(tiles.chunk.tiles(), group);
                for (int point = 0; point < POINTS; ++point) {
                    operands.left = tiles.at(group, point, 0);
                    operands.right = panels + int64_t(point) * tiles.blocks * STEP;
                    multiplier.multiply(operands, {operands.left + tiles.point_step, BLOCK}, &products[point * PRODUCT_STEP]);
                }
                with_real(out, [&](auto type) { write_outputs<decltype(type)>(tiles.chunk, group, products.data(), out, block * BLOCK); });
            }
        });
    });
}

// The sum is over tiles, so both operands are paired along those, as blocks x points x groups.
void add_gradient(const Launch& launch, const Multiplier& multiplier, const Tiles& x, const Packer& dz, const View& dweights, bool is_first) {
    const Chunk& chunk = x.chunk;
    const int groups = chunk.groups();
    const int64_t panel = int64_t(groups) * STEP;
    const Halves rights(x.blocks * POINTS * panel);
    balanced(launch, groups * POINTS, 4, [&](int, int64_t begin, int64_t end) {
        for (int unit = int(begin); unit < end; ++unit)
            for (int block = 0; block < x.blocks; ++block)
                pair_as_right(x.at(unit / POINTS, unit % POINTS, block), LANES, LANES,
                              rights.data() + (block * POINTS + unit % POINTS) * panel + unit / POINTS * STEP);
    });
    each_block(launch, Blocks::all(dweights.n).count, x.blocks, [&](int filter_block, int first_block, int end_block) {
        const Tiles gradients(chunk, 1);
        gradients.fill<2>(dz, filter_block, 0, chunk.rows, OF_GRADIENT);
        const std::vector<int64_t> lefts = steps_of(groups, POINTS * gradients.point_step);
        for (int group = 0; group < groups; ++group) {
            for (int point = 0; point < POINTS; ++point) {
                alignas(64) bf16 lines[STEP];
                std::memcpy(lines, gradients.at(group, point, 0), sizeof lines);
                pair_as_left(lines, LANES, LANES, used_of(dweights.n, filter_block), gradients.at(group, point, 0));
            }
        }
        const Floats products = Floats::unset(POINTS * PRODUCT_STEP);
        const int filter = filter_block * BLOCK;
        for (int block = first_block; block < end_block; ++block) {
            for (int point = 0; point < POINTS; ++point) {
                const bf16* right = rights.data() + (block * POINTS + point) * panel;
                multiplier.multiply({gradients.at(0, point, 0), lefts.data(), right, groups, used_of(dweights.n, filter_block), used_of(dweights.c, block)}, {right + panel, BLOCK}, &products[point * PRODUCT_STEP]);
            }
            for (int i = 0; i < least(BLOCK, dweights.n - filter); ++i) {
                float* corner = dweights.at<float>(dweights.pixel(filter + i, 0, 0)) + block * BLOCK;
                each_product(&products[i * BLOCK], least(BLOCK, dweights.c - block * BLOCK), [&](int64_t c, int n, const Vec(&points)[POINTS]) DN_LAMBDA {
                    Vec taps[9];
                    in_both_axes<4, 3>(points, taps, TO_WEIGHTS);
#pragma GCC unroll 9
                    for (int tap = 0; tap < 9; ++tap) {
                        float* sum = corner + tap * dweights.stride + c;
                        put(sum, is_first ? taps[tap] : load(sum, n) + taps[tap], n);
                    }
                });
            }
        }
    });
}

}  // namespace

bool suits(const View& weights, const ConvShape& s) {
    const bool is_plain = s.stride_y == 1 && s.stride_x == 1 && s.pad == 1 && s.dilation == 1;
    return weights.h == 3 && is_plain && least(weights.n, weights.c) >= LEAST_CHANNELS;
}

void forward(const Launch& launch, const Multiplier& multiplier, const Source& x, const View& weights, const View& z, const Norm& norm) {
    const auto packer = source_packer(x);
    const Filters filters(launch, weights, false);
    const Chunks chunks(launch, z, weights);
    const bool sums_chunks = norm.table && is_cached(weights);
    ChannelSums sums(chunks.workers, z.c);
    chunks.each(launch, [&](const Launch& team, int worker, const Chunk& chunk, bool) {
        convolve(team, multiplier, inputs_of(team, chunk, *packer, weights.c), filters, z);
        if (sums_chunks) sums.add_moments(worker, z, chunk.first_pixel(0), chunk.first_pixel(chunk.rows) - chunk.first_pixel(0));
    });
    if (norm.table) sums_chunks ? sums.finish_moments(z, norm) : norm_statistics(launch, z, norm);
}

void backward(const Launch& launch, const Multiplier& multiplier, const Source& x, const View& weights, const Source& dz, const View& dx,
              const View& dweights) {
    const auto inputs = source_packer(x), gradients = source_packer(dz);
    const auto filters = dx ? std::make_unique<Filters>(launch, weights, true) : nullptr;
    const Chunks chunks(launch, dz.values, weights);
    const GradientShares shares(dweights, chunks.workers);
    chunks.each(launch, [&](const Launch& team, int worker, const Chunk& chunk, bool is_first) {
        if (dx) convolve(team, multiplier, inputs_of(team, chunk, *gradients, weights.n), *filters, dx);
        if (dweights) add_gradient(team, multiplier, inputs_of(team, chunk, *inputs, weights.c), *gradients, shares[worker], is_first);
    });
    shares.add_up(launch);
}

}  // namespace dn::DN_TARGET::blocked::winograd
