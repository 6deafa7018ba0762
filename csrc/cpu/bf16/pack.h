// Tensors on their way into the product's layouts. A source is normalised and activated here.
#pragma once

#include "cpu/bf16/grid.h"
#include "cpu/bf16/product.h"
#include "cpu/memory.h"

namespace dn::DN_TARGET::blocked {

// Consecutive blocks of 32 channels.
struct Blocks {
    int first, count;

    static Blocks all(int channels) { return {0, int(ceil_div(channels, BLOCK))}; }
};

// Reads runs of pixels as one line for each pixel and block. Zeros fill a last block.
class Packer {
  public:
    virtual ~Packer() = default;
    virtual void pack(int64_t pixel, int pixel_step, int64_t count, Blocks, bf16* out, int64_t block_step) const = 0;
    // Adds what pack() would read for these pixels.
    virtual void announce(int64_t first, int64_t end, Lookahead&) const {}
};

std::unique_ptr<Packer> source_packer(const Source&);

// For a first layer, whose pixels are far narrower than a line: it reads the patch of each pixel of z.
bool takes_patches(const Source& x, const View& weights, const ConvShape&);
std::unique_ptr<Packer> patch_packer(const View& x, int size, const ConvShape&, const View& z);

// A strip of places and its margins, as planes x blocks x places x 32.
class Strip {
  public:
    Strip(int plane_count, Blocks channels, int64_t places, int64_t before, int64_t after)
        // An odd step keeps a pixel's blocks out of each other's cache sets.
        : blocks(channels), margin(before), margins(before + after), block_step(((places + margins) | 1) * BLOCK),
          values(plane_count * blocks.count * block_step) {}

    void load(const Grid&, const Plane&, int plane_index, const Packer&, int64_t first, int64_t count) const;
    // For a load that follows on from the last, of any or all planes.
    void announce(const Grid&, const Plane&, const Packer&, int64_t first, int64_t count, Lookahead&) const;
    int64_t offset(int plane, int block, int64_t place) const { return (plane * blocks.count + block) * block_step + (margin + place) * BLOCK; }
    bf16* data() const { return values.data(); }

    const Blocks blocks;

  private:
    int64_t margin, margins, block_step;
    Halves values;
};

// The weights' gradient sums over places, so there a pair is two places, `distance` apart.
// Both take `count` lines of one block, and the lines that pair with them.
void pair_as_right(const bf16* lines, int64_t count, int64_t distance, bf16* out);
void pair_as_left(const bf16* lines, int64_t count, int64_t distance, int used, bf16* out);

// One step of a right operand, from up to 32 filters and `used` of their channels.
void pack_block(const float* corner, int64_t filter_size, int filters, int used, bool transposed, bf16* out);

// The weights as right operands: a panel for each block of outputs, with a step for each block of
// inputs and, within that, each of `taps`. `transposed` makes the filters the inputs.
class Panels {
  public:
    Panels(const Launch&, const View& weights, const std::vector<int>& taps, bool transposed);
    const bf16* panel(int block) const { return values.data() + int64_t(block) * steps * STEP; }

    Operands times(const bf16* left, const int64_t* offsets, int block) const {
        return {left, offsets, panel(block), steps, BLOCK, used_of(outputs, block), tap_count, used_of_last(inputs)};
    }

    const int inputs, outputs, tap_count, steps;

  private:
    Halves values;
};

}  // namespace dn::DN_TARGET::blocked
