// Where a convolution's pixels lie in scratch. Every image's rows, with zeros between them, make one
// long line of places, so that a tap is a constant distance along it and any 32 places are a block.
// At stride s the input is s x s such lines, called planes: one for each phase of its pixels.
#pragma once

#include <algorithm>
#include <vector>

#include "ops/conv.h"

namespace dn::DN_TARGET::blocked {

// Every `step`th row and column of a tensor, from `top` and `left`.
struct Plane {
    View tensor;
    int top = 0, left = 0, step_y = 1, step_x = 1;
};

// The output at place p takes this tap from place p + shift of one plane.
struct Tap {
    int plane;
    int64_t shift;
};

class Grid {
  public:
    Grid(const View& x, int size, const ConvShape& s, const View& z) : output{z} {
        const Axis down(x.h, z.h, size, s.stride_y, s), across(x.w, z.w, size, s.stride_x, s);
        height = down.padded;
        width = across.padded;
        places = ((z.n - 1) * height + down.used - 1) * width + across.used;
        for (int top = 0; top < s.stride_y; ++top)
            for (int left = 0; left < s.stride_x; ++left) planes.push_back({x, top, left, s.stride_y, s.stride_x});
        for (int tap = 0; tap < size * size; ++tap) {
            const int y = tap / size * s.dilation - s.pad, shift_y = floor_div(y, s.stride_y);
            const int x = tap % size * s.dilation - s.pad, shift_x = floor_div(x, s.stride_x);
            taps.push_back({(y - shift_y * s.stride_y) * s.stride_x + x - shift_x * s.stride_x, shift_y * width + shift_x});
            before = most(before, -taps.back().shift);
            after = most(after, taps.back().shift);
        }
    }

    // Goes through `count` places from `first`, which may lie outside all images. For each run of them
    // it calls pixels(i, pixel, length), or else padding(i, length). `i` counts from `first`.
    template <class Pixels, class Padding>
    void each_run(const Plane& plane, int64_t first, int64_t count, Pixels pixels, Padding padding) const {
        const View& tensor = plane.tensor;
        const int64_t columns = ceil_div(tensor.w - plane.left, plane.step_x);
        int64_t i = std::clamp<int64_t>(-first, 0, count);
        if (i > 0) padding(0, i);
        while (i < count) {
            const int64_t row = (first + i) / width, column = (first + i) % width;
            const int64_t image = row / height, y = row % height * plane.step_y + plane.top;
            const int64_t length = least(width - column, count - i);
            const int64_t inside = image < tensor.n && y < tensor.h ? std::clamp<int64_t>(columns - column, 0, length) : 0;
            if (inside > 0) pixels(i, tensor.pixel(int(image), int(y), int(column) * plane.step_x + plane.left), inside);
            if (inside < length) padding(i + inside, length - inside);
            i += length;
        }
    }

    // Roughly where in a tensor a place is.
    int64_t pixel_near(const Plane& plane, int64_t place) const {
        const View& tensor = plane.tensor;
        const int64_t row = place / width, y = least<int64_t>(row % height * plane.step_y, tensor.h);
        return least((row / height * tensor.h + y) * tensor.w + place % width * plane.step_x, tensor.pixels());
    }

    Plane output;
    std::vector<Plane> planes;  // of the input
    std::vector<Tap> taps;
    int64_t height, width, places;
    int64_t before = 0, after = 0;  // how far the taps reach

  private:
    // The zeros after one row are also those before the next.
    struct Axis {
        int64_t used, padded;

        Axis(int inputs, int outputs, int size, int stride, const ConvShape& s) {
            const int64_t phase = ceil_div(inputs, stride), forward = floor_div((size - 1) * s.dilation - s.pad, stride);
            used = most<int64_t>(phase, outputs);
            padded = most(phase + ceil_div(s.pad, stride), outputs + most<int64_t>(forward, 0));
        }
    };
};

}  // namespace dn::DN_TARGET::blocked
