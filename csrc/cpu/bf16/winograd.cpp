// z = At [(G w Gt) . (Bt x B)] A on tiles of 2x2 outputs: 16 products in place of 36. F(4x4) would save
// more, but magnifies bf16's rounding tenfold. Tiles are taken some hundreds at a time. Their inputs are
// transformed once, and then stream past each block of filters, whose weights stay in the cache.
#include "cpu/bf16/winograd.h"

namespace dn::DN_TARGET::blocked::winograd {
namespace {

constexpr int POINTS = 16;
constexpr int PRODUCT_STEP = STEP + LANES;  // so that a tile's points lie in different cache sets
constexpr int MOST_TILES = 512;  // at a time: one block of their gradients fills half of the cache
constexpr int LEAST_CHANNELS = 64;  // in a thinner layer the transforms cost what the products save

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
};

template <class Body>
void each_chunk(const View& tensor, Body body) {
    const int down = int(ceil_div(tensor.h, 2)), across = int(ceil_div(tensor.w, 2));
    const int64_t rows = int64_t(tensor.n) * down, count = ceil_div(rows, most(MOST_TILES / across, 1));
    for (int64_t i = 0; i < count; ++i)
        body(Chunk{tensor.h, tensor.w, down, across, rows * i / count, int(rows * (i + 1) / count - rows * i / count)});
}

// Transformed tiles, as groups x points x blocks of 32 tiles x 32 channels.
class Tiles {
  public:
    Tiles(const Chunk& tiled, int block_count) : chunk(tiled), blocks(block_count), values(int64_t(chunk.groups()) * POINTS * blocks * STEP) {
        const int used = chunk.tiles() - (chunk.groups() - 1) * BLOCK;
        for (int step = 0; step < POINTS * blocks; ++step)
            std::memset(at(chunk.groups() - 1, 0, step) + used * BLOCK, 0, (BLOCK - used) * sizeof(Line));
    }

    bf16* at(int group, int point, int block) const { return values.data() + ((int64_t(group) * POINTS + point) * blocks + block) * STEP; }

    // Fills some rows from the SIDE x SIDE pixels round each tile, in the source's blocks from `first_block`.
    template <int SIDE, class Transform>
    void fill(const Packer& source, int first_block, int begin, int end, Transform transform) const {
        constexpr int MARGIN = SIDE / 2 - 1;
        const int64_t row_step = int64_t(2 * chunk.across + 2 * MARGIN) * BLOCK, block_step = SIDE * row_step + BLOCK;
        const Halves lines(blocks * block_step);
        std::memset(lines.data(), 0, blocks * block_step * sizeof(bf16));
        for (int row = begin; row < end; ++row) {
            for (int i = 0; i < SIDE; ++i) {
                const int y = chunk.top(row) + i - MARGIN;
                bf16* out = lines.data() + i * row_step + MARGIN * BLOCK;
                if (y >= 0 && y < chunk.height)
                    source.pack((chunk.image(row) * chunk.height + y) * chunk.width, 1, chunk.width, {first_block, blocks}, out, block_step);
                else
                    for (int block = 0; block < blocks; ++block) std::memset(out + block * block_step, 0, chunk.width * sizeof(Line));
            }
            for (int block = 0; block < blocks; ++block)
                for (int column = 0; column < chunk.across; ++column)
                    put_tile<SIDE>(lines.data() + block * block_step + 2 * column * BLOCK, row_step, row * chunk.across + column, block, transform);
        }
    }

    const Chunk chunk;
    const int blocks;

  private:
    Halves values;

    template <int SIDE, class Transform>
    DN_INLINE void put_tile(const bf16* corner, int64_t row_step, int tile, int block, Transform transform) const {
        Vec points[2][POINTS];
#pragma GCC unroll 2
        for (int half = 0; half < 2; ++half) {
            Vec pixels[SIDE * SIDE];
#pragma GCC unroll 16
            for (int i = 0; i < SIDE * SIDE; ++i) pixels[i] = load(corner + i / SIDE * row_step + i % SIDE * BLOCK + half * LANES);
            in_both_axes<SIDE, 4>(pixels, points[half], transform);
        }
        bf16* out = at(tile / BLOCK, 0, block) + tile % BLOCK * BLOCK;
#pragma GCC unroll 16
        for (int point = 0; point < POINTS; ++point) put_line(out + int64_t(point) * blocks * STEP, rounded(points[0][point], points[1][point]));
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

void convolve(const Launch& launch, const Multiplier& multiplier, const Tiles& tiles, const View& weights, bool transposed, const View& out) {
    const std::vector<int64_t> offsets = steps_of(tiles.blocks, STEP);
    const int64_t panel = int64_t(tiles.blocks) * STEP;
    each_block(launch, Blocks::all(out.c).count, tiles.chunk.groups(), [&](int block, int first_group, int end_group) {
        const Halves panels(POINTS * panel);
        const Floats products = Floats::unset(POINTS * PRODUCT_STEP);
        transform_weights(weights, block, tiles.blocks, transposed, panels.data());
        for (int group = first_group; group < end_group; ++group) {
            for (int point = 0; point < POINTS; ++point) {
                const bf16* left = tiles.at(group, point, 0);
                multiplier.multiply({left, offsets.data(), panels.data() + point * panel, tiles.blocks}, {left + panel, BLOCK}, &products[point * PRODUCT_STEP]);
            }
            with_real(out, [&](auto type) { write_outputs<decltype(type)>(tiles.chunk, group, products.data(), out, block * BLOCK); });
        }
    });
}

// The sum is over tiles, so both operands are paired along those, as blocks x points x groups.
void add_gradient(const Launch& launch, const Multiplier& multiplier, const Tiles& x, const Packer& dz, const View& dweights) {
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
        const std::vector<int64_t> lefts = steps_of(groups, POINTS * STEP);
        for (int group = 0; group < groups; ++group) {
            for (int point = 0; point < POINTS; ++point) {
                alignas(64) bf16 lines[STEP];
                std::memcpy(lines, gradients.at(group, point, 0), sizeof lines);
                pair_as_left(lines, LANES, LANES, gradients.at(group, point, 0));
            }
        }
        const Floats products = Floats::unset(POINTS * PRODUCT_STEP);
        const int filter = filter_block * BLOCK;
        for (int block = first_block; block < end_block; ++block) {
            for (int point = 0; point < POINTS; ++point) {
                const bf16* right = rights.data() + (block * POINTS + point) * panel;
                multiplier.multiply({gradients.at(0, point, 0), lefts.data(), right, groups}, {right + panel, BLOCK}, &products[point * PRODUCT_STEP]);
            }
            for (int i = 0; i < least(BLOCK, dweights.n - filter); ++i) {
                float* corner = dweights.at<float>(dweights.pixel(filter + i, 0, 0)) + block * BLOCK;
                each_product(&products[i * BLOCK], least(BLOCK, dweights.c - block * BLOCK), [&](int64_t c, int n, const Vec(&points)[POINTS]) DN_LAMBDA {
                    Vec taps[9];
                    in_both_axes<4, 3>(points, taps, TO_WEIGHTS);
#pragma GCC unroll 9
                    for (int tap = 0; tap < 9; ++tap) {
                        float* sum = corner + tap * dweights.stride + c;
                        put(sum, chunk.first_row ? load(sum, n) + taps[tap] : taps[tap], n);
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

void forward(const Launch& launch, const Multiplier& multiplier, const Source& x, const View& weights, const View& z) {
    const auto packer = source_packer(x);
    each_chunk(z, [&](const Chunk& chunk) { convolve(launch, multiplier, inputs_of(launch, chunk, *packer, weights.c), weights, false, z); });
}

void backward(const Launch& launch, const Multiplier& multiplier, const Source& x, const View& weights, const Source& dz, const View& dx,
              const View& dweights) {
    const auto inputs = source_packer(x), gradients = source_packer(dz);
    each_chunk(dz.values, [&](const Chunk& chunk) {
        if (dx) convolve(launch, multiplier, inputs_of(launch, chunk, *gradients, weights.n), weights, true, dx);
        if (dweights) add_gradient(launch, multiplier, inputs_of(launch, chunk, *inputs, weights.c), *gradients, dweights);
    });
}

}  // namespace dn::DN_TARGET::blocked::winograd
