// Per-channel sums for batch norm, which convolutions take while their output is still in cache.
#pragma once

#include <vector>

#include "cpu/rows.h"
#include "ops/norm.h"

namespace dn::DN_TARGET {

// Two sums per channel and worker. Short fp32 sums are added up in fp64, in a fixed order.
class ChannelSums {
  public:
    ChannelSums(int workers, int channel_count)
        : channels(channel_count), totals(workers, std::vector<double>(2 * int64_t(channel_count) + 16)) {}

    // Adds z and z² of a run of pixels.
    void add_moments(int worker, const View& z, int64_t first, int64_t count);
    // The same for a whole run, whose pixels may each be several, end to end.
    void add_moments(int worker, const View& run);
    // Adds `count` values of one channel, from their sums about a pivot. Channels past the last wrap round.
    void add_about(int worker, int channel, double pivot, int64_t count, double sum, double squares) {
        double* total = &totals[worker][channel % channels];
        total[0] += sum + count * pivot;
        total[channels] += squares + pivot * (2 * sum + count * pivot);
    }
    // Adds g and g (z - mean), as backward_column takes them.
    void add_gradients(int worker, const Source& dz, const FoldedTable& table, int64_t first, int64_t count);
    double total(int which, int channel) const;
    void finish_moments(const View& z, const Norm& norm) const;

  private:
    int channels;
    std::vector<std::vector<double>> totals;
};

}  // namespace dn::DN_TARGET
