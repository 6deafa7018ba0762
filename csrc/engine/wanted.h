// The part of a layer's output that something will read, in squares as large as a Winograd tile.
// A convolution may skip the rest, and gives the same bits within it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace dn {

class Wanted {
  public:
    static constexpr int SIDE = 4;

    Wanted(int height, int width) : down((height + SIDE - 1) / SIDE), across((width + SIDE - 1) / SIDE), squares(size_t(down) * across) {}

    void add(int row, int column) { squares[size_t(row / SIDE) * across + column / SIDE] = true; }
    bool has(int row, int column) const { return squares[size_t(row / SIDE) * across + column / SIDE]; }
    bool has_rows(int first, int last) const {
        const auto begin = squares.begin() + size_t(first / SIDE) * across, end = squares.begin() + size_t(last / SIDE + 1) * across;
        return std::find(begin, end, true) != end;
    }

    // What a 3x3 or 5x5 convolution reads to make this.
    Wanted grown() const {
        Wanted larger = *this;
        for (int y = 0; y < down; ++y)
            for (int x = 0; x < across; ++x) {
                if (!has(y * SIDE, x * SIDE)) continue;
                for (int row = std::max(y - 1, 0); row < std::min(y + 2, down); ++row)
                    for (int column = std::max(x - 1, 0); column < std::min(x + 2, across); ++column) larger.add(row * SIDE, column * SIDE);
            }
        return larger;
    }

  private:
    int down, across;
    std::vector<uint8_t> squares;
};

}  // namespace dn
