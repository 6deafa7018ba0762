// Persistent batch norm, NHWC. A slab is one strip of channels of all of a group's pixels. A team of
// blocks loads a slab into shared memory and sums it, waits at the grid's barrier, fills in the table,
// and writes the result from what it holds. The teams go through the slabs in rounds.
#include "ops/persistent.h"

#include "core/require.h"
#include "cuda/cooperative.cuh"
#include "cuda/norm.cuh"

namespace dn::DN_TARGET {
namespace {

constexpr int HOLDERS = 512, WARPS = HOLDERS / 32;  // in a block
// Its threads lie across a strip, and along the pixels.
constexpr int LANES = STRIP_BYTES / sizeof(Words), DEPTH = HOLDERS / LANES;
// With less than an A100's shared memory, a round would move too little to pay for its barrier.
constexpr int LEAST_BYTES = 160 << 10;

struct alignas(16) Scratch {
    Floats<2> of_warp[WARPS][LANES * 8];
    Pair of_thread[HOLDERS];
};

struct Rounds {
    int pixels, strips, slabs;  // in a group, in a pixel, and in all
    int team, teams;            // blocks to a slab, and slabs at once
    Partials partials;          // with a split for each block of a team
    Pair* columns;              // what Finish::column gave for each group and channel
};

// A thread's part of a slab: one pack of channels of `count` pixels. No other thread touches its slots.
template <class T>
struct Share {
    int c, group, first, stride, count;
    Words* slots;

    __device__ __forceinline__ int pixel(int k) const { return first + k * stride; }
    __device__ __forceinline__ Words& slot(int i) const { return slots[i * HOLDERS]; }

    // Brings pixel k of tensor t to slot k * TENSORS + t, and calls use(k) once they are all there.
    template <int TENSORS, class Use>
    __device__ __forceinline__ void load(const View* const (&tensors)[TENSORS], Use use) const {
        constexpr int AHEAD = 8 / TENSORS;  // so that a block has 64 KiB in flight
        const auto fetch = [&](int k) {
            if (k < count) {
                DN_UNROLL for (int t = 0; t < TENSORS; ++t)
                    copy_async<false>(&slot(k * TENSORS + t), tensors[t]->template at<T>(pixel(k)) + c, true);
            }
            commit_copies();
        };
        DN_UNROLL for (int k = 0; k < AHEAD; ++k) fetch(k);
        for (int k = 0; k < count; ++k) {
            wait_for_copies<AHEAD - 1>();
            fetch(k + AHEAD);
            use(k);
        }
    }
};

// A Pass sums a share as it loads it, and writes its result once the table is filled.
template <class T>
struct Forward {
    using P = Packed<T>;
    using Element = T;
    static constexpr int N = P::N, TENSORS = 1;
    Source y;
    View out;
    FinishMoments finish;

    __device__ __forceinline__ PairSums<N> sum(const Share<T>& share) const {
        const View& z = y.values;
        const Floats<N> pivot = P::unpack(z, P::load(z, pivot_pixel(z, y.table.n, share.group), share.c));
        PairSums<N> sums;
        share.template load<TENSORS>({&z}, [&](int k) {
            Floats<N> x = P::unpack(z, share.slot(k));
            DN_UNROLL for (int i = 0; i < N; ++i) x[i] -= pivot[i];
            sums.add_moments(x);
        });
        return sums;
    }

    __device__ __forceinline__ void write(const Share<T>& share) const {
        if (!out) return;
        const Reader<P> reader(y, share.c, share.group);
        for (int k = 0; k < share.count; ++k) put<P>(out, share.pixel(k), share.c, reader.output(share.slot(k)));
    }
};

// The gradient through the activation takes dy's slot, rounded as dy was, so that it is computed once.
template <class T>
struct Backward {
    using P = Packed<T>;
    using Element = T;
    static constexpr int N = P::N, TENSORS = 2;
    Source dz;
    View out;
    FinishGradients finish;

    __device__ __forceinline__ PairSums<N> sum(const Share<T>& share) const {
        const Reader<P> reader(dz, share.c, share.group);
        const Floats<N> mean = table_row<N>(dz.table, MEAN, share.c, share.group);
        PairSums<N> sums;
        share.template load<TENSORS>({&dz.values, &dz.gradient}, [&](int k) {
            const Floats<N> z = reader.unpack(share.slot(2 * k)), g = reader.through_activation(z, share.slot(2 * k + 1));
            share.slot(2 * k + 1) = P::pack(out, g);
            sums.add_gradients(g, z, mean);
        });
        return sums;
    }

    __device__ __forceinline__ void write(const Share<T>& share) const {
        const GradientReader<P> reader(dz, share.c, share.group);
        for (int k = 0; k < share.count; ++k)
            put<P>(out, share.pixel(k), share.c, reader.through_norm(reader.unpack(share.slot(2 * k)), reader.unpack(share.slot(2 * k + 1))));
    }
};

// The block's sums for the strip that starts at `channel`.
template <int N>
__device__ __forceinline__ void write_partials(const PairSums<N>& sums, const Partials& partials, int group, int member, int channel) {
    auto& of_warp = shared<Scratch>().of_warp;
    DN_UNROLL for (int i = 0; i < N; ++i) {
        Floats<2> pair{{sums.first[i], sums.second[i]}};
        DN_UNROLL for (int step = LANES; step < 32; step *= 2) pair[0] += shuffle_xor(pair[0], step), pair[1] += shuffle_xor(pair[1], step);
        if (threadIdx.x % 32 < LANES) of_warp[threadIdx.x / 32][threadIdx.x % LANES * N + i] = pair;
    }
    __syncthreads();
    if (threadIdx.x >= LANES * N) return;
    Floats<2> total{};
    DN_UNROLL for (int warp = 0; warp < WARPS; ++warp) total[0] += of_warp[warp][threadIdx.x][0], total[1] += of_warp[warp][threadIdx.x][1];
    store_floats(partials.at(group, member, channel + threadIdx.x), total);
}

// Every block of a team does this, and writes the same values to the table. That spares a second barrier.
template <int WIDTH, class Finish>
__device__ __forceinline__ void fill_table(const Finish& finish, const Rounds& rounds, int group, int member, int channel) {
    constexpr int SLICES = HOLDERS / WIDTH;
    auto& of_thread = shared<Scratch>().of_thread;
    const int c = channel + threadIdx.x % WIDTH;
    Pair mine{0, 0};
#pragma unroll 4
    for (int split = threadIdx.x / WIDTH; split < rounds.team; split += SLICES) {
        const Floats<2> pair = load_floats<2>(rounds.partials.at(group, split, c));
        mine.first += pair[0], mine.second += pair[1];
    }
    of_thread[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x < WIDTH) {
        for (int slice = 1; slice < least(SLICES, rounds.team); ++slice) {
            const Pair other = of_thread[slice * WIDTH + threadIdx.x];
            mine.first += other.first, mine.second += other.second;
        }
        const Pair column = finish.column(c, group, mine);
        if (member == 0) rounds.columns[group * rounds.partials.channels + c] = column;
    }
    __syncthreads();
}

template <class Pass>
__global__ void __launch_bounds__(HOLDERS, 1) persistent_kernel(Rounds rounds, Pass pass) {
#if DN_AMPERE
    constexpr int N = Pass::N, WIDTH = LANES * N;
    const int member = blockIdx.x % rounds.team, start = member * DEPTH + threadIdx.x / LANES, stride = rounds.team * DEPTH;
    const int count = (rounds.pixels - start + stride - 1) / stride;
    Words* const slots = shared_after<Scratch, Words>() + threadIdx.x;
    for (int first = 0; first < rounds.slabs; first += rounds.teams) {
        const int slab = first + blockIdx.x / rounds.team, group = slab / rounds.strips, channel = slab % rounds.strips * WIDTH;
        const int c = channel + threadIdx.x % LANES * N;
        const Share<typename Pass::Element> share{c, group, group * rounds.pixels + start, stride, count, slots};
        if (slab < rounds.slabs) write_partials(pass.sum(share), rounds.partials, group, member, channel);
        sync_grid();
        if (slab >= rounds.slabs) continue;
        fill_table<WIDTH>(pass.finish, rounds, group, member, channel);
        pass.write(share);
    }
    sync_grid();
    const int channels = rounds.partials.channels;
    for (int c = blockIdx.x * HOLDERS + threadIdx.x; c < channels; c += gridDim.x * HOLDERS) {
        Floats<2> folded = pass.finish.start(c);
        for (int group = 0; group < rounds.partials.groups; ++group) pass.finish.fold(folded, group, rounds.columns[group * channels + c]);
        pass.finish.end(c, folded);
    }
#else
    __trap();
#endif
}

// How many packs a thread can hold. It is even, so that two tensors get half each.
int slots_on(const Launch& launch) {
    const int bytes = cooperative_bytes(launch);
    return bytes < LEAST_BYTES ? 0 : int((bytes - sizeof(Scratch)) / (2 * HOLDERS * sizeof(Words))) * 2;
}

// As few rounds as the slabs fit in. Each round then spreads over as many blocks as it can.
template <class Pass>
void run_rounds(const Launch& launch, const View& z, int groups, const Pass& pass) {
    const int blocks = multiprocessors(launch), pixels = pixel_count(z) / groups, held = slots_on(launch) / Pass::TENSORS * DEPTH;
    REQUIRE(z.c % (LANES * Pass::N) == 0 && pixels <= int64_t(blocks) * held);
    const int strips = z.c / (LANES * Pass::N), slabs = strips * groups;
    const int teams = int(ceil_div(slabs, ceil_div(slabs, blocks / ceil_div(pixels, held))));
    const int team = int(least<int64_t>(blocks / teams, ceil_div(pixels, DEPTH)));
    const int64_t columns = int64_t(groups) * z.c;
    workspace_holds(launch, columns * (4 + 2 * team));
    const Partials partials{launch.workspace.data + 4 * columns, groups, team, z.c};
    const Rounds rounds{pixels, strips, slabs, team, teams, partials, reinterpret_cast<Pair*>(launch.workspace.data)};
    const size_t bytes = ceil_div(pixels, team * DEPTH) * Pass::TENSORS * HOLDERS * sizeof(Words);
    run_cooperative<Scratch>(launch, persistent_kernel<Pass>, teams * team, HOLDERS, bytes, rounds, pass);
}

// These kernels take only whole packs.
template <class Use>
void with_type(std::initializer_list<View> views, const View& table, Use use) {
    with_pack(views, {table}, [&](auto pack) {
        constexpr bool IS_WHOLE_PACK = decltype(pack)::N > 1;
        REQUIRE(IS_WHOLE_PACK);
        if constexpr (IS_WHOLE_PACK) use(typename decltype(pack)::Element{});
    });
}

}  // namespace

// How many strips the card can hold at once, or 0 if these kernels are not for it.
int64_t persistent_strips(int device) {
    const Launch launch{1, device, 0, {}};
    if (architecture_of(device, persistent_kernel<Forward<float>>) < 80) return 0;
    return int64_t(multiprocessors(launch)) * slots_on(launch) * DEPTH;
}

void persistent_forward(const Launch& launch, const View& z, const Norm& norm, Activation activation, const View& y) {
    with_type({z, y}, norm.table, [&](auto type) {
        run_rounds(launch, z, norm.table.n, Forward<decltype(type)>{{z, norm.table, activation, {}}, y, {z, norm, true}});
    });
}

void persistent_backward(const Launch& launch, const Source& dz, const Span<float>& dscales, const Span<float>& dbiases, const View& out) {
    with_type({dz.values, dz.gradient, out}, dz.table, [&](auto type) {
        run_rounds(launch, dz.values, dz.table.n, Backward<decltype(type)>{dz, out, {dz, true, dscales, dbiases}});
    });
}

}  // namespace dn::DN_TARGET
