// The inference engine's interface, which each CPU instruction set implements. It works on one
// fp32 image, with every layer's output stored already activated. bindings/engine.cpp checks the
// arguments, and darknetpy/engine plans the calls.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/wanted.h"
#include "ops/anchor_free.h"
#include "ops/conv.h"
#include "ops/pool.h"

namespace dn {

// A convolution whose batch norm is folded in: y = activation(gains * (x * weights) + biases).
struct FoldedConv {
    View weights;  // filters x size x size x (channels / groups)
    Span<const float> gains, biases;
    ConvShape shape;
    Activation activation;
    int height, width;  // of x
    bool in_bf16;       // a dense layer may round its inputs and weights, for a processor that has vdpbf16ps
    DN_FIELDS(weights, gains, biases, shape, activation, height, width, in_bf16)

    int channels() const { return weights.c * shape.groups; }
    int filters() const { return weights.n; }
    int size() const { return weights.h; }
    int output_height() const { return slide(height, shape.stride_y); }
    int output_width() const { return slide(width, shape.stride_x); }
    float weight(int filter, int tap, int channel) const {
        return weights.at<float>(int64_t(filter) * size() * size() + tap)[channel] * gains[filter];
    }

  private:
    int slide(int length, int stride) const { return floor_div(length + 2 * shape.pad - (size() - 1) * shape.dilation - 1, stride) + 1; }
};

struct ConvViews {
    View x;
    View coarse;    // if present, a 1x1 layer's sums start from this, upsampled, instead of its biases
    View residual;  // if present, it is added after the activation
    View y;
    DN_FIELDS(x, coarse, residual, y)
};

// Memory that all of a net's convolutions share.
struct Scratch {
    float* floats;
    const float* zeros;  // as many as a row of any x spans
};

// A convolution with its own copy of the weights, in the order in which its kernel reads them.
class PackedConv {
  public:
    explicit PackedConv(const FoldedConv& conv)
        : shape(conv.shape), activation(conv.activation), size(conv.size()), channels(conv.channels()), filters(conv.filters()),
          input_height(conv.height), input_width(conv.width), height(conv.output_height()), width(conv.output_width()) {}
    virtual ~PackedConv() = default;

    // How many floats of scratch `run` needs.
    virtual int64_t scratch_floats(int threads) const = 0;
    // The bits do not depend on the thread count.
    // Without a Wanted, it makes all of y.
    virtual void run(const Launch&, const ConvViews&, Scratch, const Wanted*) const = 0;

    const ConvShape shape;
    const Activation activation;
    const int size, channels, filters, input_height, input_width, height, width;
};

// Bytes with any strides, as numpy has them.
struct ByteImage {
    const uint8_t* data;
    int height, width, channels;
    int64_t row_step, pixel_step, channel_step;
};

enum class HeadKind { yolo, gaussian, region, anchor_free, count };

// What decoding needs of a head.
struct HeadOutput {
    View x;
    HeadKind kind;
    Span<const float> anchors;
    Span<const int32_t> mask;
    int classes, net_w, net_h;
    float scale_x_y;
    bool new_coords, softmax;
    AnchorFree anchor_free;
    DN_FIELDS(x, kind, anchors, mask, classes, net_w, net_h, scale_x_y, new_coords, softmax, anchor_free)

    int slot_length() const { return classes + (kind == HeadKind::gaussian ? 9 : 5); }
};

// The boxes over a threshold, slot by slot, and the best score whatever the threshold.
struct Candidates {
    std::vector<float> boxes, scores;
    std::vector<int64_t> classes;
    float best_score = -__builtin_inff();
    int best_class = 0;
};

using pack_conv_t = std::unique_ptr<PackedConv>(const Launch&, const FoldedConv&);
// As maxpool_forward, without its taps and its Source.
using max_pool_t = void(const Launch&, const View& x, const PoolShape&, const View& y);
// Resizes the image to width x height, in the middle of y, and fills the rest of y with grey.
using fit_image_t = void(const Launch&, const ByteImage&, int width, int height, const View& y);
// With `by_objectness`, a slot's objectness is its score for class 0.
// An anchor-free head passes over the cells whose bound is at most `floor`, and reads nothing else of them.
using add_candidates_t = void(const HeadOutput&, const float* bounds, float floor, float thresh, bool by_objectness, Candidates&);
// What no score of each anchor-free cell passes: its objectness, or without one its best class's score.
using bound_cells_t = void(const HeadOutput&, float* bounds);
// Calls `work`, in which convolutions and max_pool share one team of threads.
using with_team_t = void(const Launch&, const std::function<void()>& work);

struct EngineKernels {
    pack_conv_t* pack_conv;
    max_pool_t* max_pool;
    fit_image_t* fit_image;
    add_candidates_t* add_candidates;
    bound_cells_t* bound_cells;
    with_team_t* with_team;
};

#ifdef DN_TARGET
namespace DN_TARGET::engine {
pack_conv_t pack_direct, pack_depthwise, pack_winograd;
pack_conv_t pack_stem;  // null for a layer of another shape
max_pool_t max_pool;
fit_image_t fit_image;
add_candidates_t add_candidates;
bound_cells_t bound_cells;
with_team_t with_team;
}  // namespace DN_TARGET::engine
#endif

}  // namespace dn
