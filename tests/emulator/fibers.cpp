// Runs a grid one block at a time. A block's threads are fibers that run until their next barrier.
// A warp runs as far ahead of the others as the block's barriers let it, and a block as the grid's do.
// ucontext starts each fiber once; after that _longjmp switches them, as it makes no system call.
#undef _FORTIFY_SOURCE
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "cuda/launch.cuh"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

bool reversed = false;
Card card;
bool counting = false;
int64_t launches = 0, bytes_read = 0;  // the second by vectors, from outside shared memory
std::vector<std::pair<uintptr_t, size_t>> buffers;  // the start and size of each that this call was given

namespace {

constexpr size_t STACK_BYTES = 64 << 10, SHARED_LIMIT = 48 << 10, GUARD_BYTES = 1 << 10;
constexpr unsigned char POISON = 0xff;  // a NaN as a float
constexpr int WARP = 32;

enum class State { ready, at_warp_exchange, at_barrier, at_grid_barrier, finished };

struct Copy {
    void* to;
    const void* from;
    size_t batch;
};

struct Fiber {
    jmp_buf resume;
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    State state = State::ready;
    size_t exchanges = 0, batches = 0;
    std::deque<Copy> copies;
};

struct Block {
    std::vector<std::unique_ptr<Fiber>> fibers;
    std::vector<Offer> memory;  // shared, between two guards. An Offer is aligned as it must be

    unsigned char* arena() { return reinterpret_cast<unsigned char*>(memory.data()); }
};

jmp_buf scheduler;
std::deque<Block> resident;
Block* block = nullptr;
Fiber* current = nullptr;
const std::function<void()>* kernel = nullptr;
size_t struct_size = 0, shared_size = 0;
std::string fault;
// Two sets, since a lane may make its next offer before the others have read the last.
Offer offers[2][WARP];

__attribute__((noinline)) void switch_between(jmp_buf from, jmp_buf to) {
    if (!_setjmp(from)) _longjmp(to, 1);
}

void fiber_main() {
    for (;;) {
        switch_between(current->resume, scheduler);
        (*kernel)();
        if (!current->copies.empty()) fail("a thread left before its copies had finished");
        current->state = State::finished;
    }
}

__attribute__((noinline)) void add_fiber() {
    current = block->fibers.emplace_back(new Fiber).get();
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {};
    context.uc_stack.ss_sp = current->stack.get();
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, fiber_main, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
}

bool is_poison(const unsigned char* start) {
    return std::all_of(start, start + GUARD_BYTES, [](unsigned char byte) { return byte == POISON; });
}

bool holds(const std::pair<uintptr_t, size_t>& buffer, const void* start, size_t bytes) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(start) - buffer.first;
    return offset <= buffer.second && bytes <= buffer.second - offset;
}

void wait_as(State state) {
    current->state = state;
    switch_between(current->resume, scheduler);
}

// Runs these lanes to their next barrier.
void run_warp(int first, int lanes) {
    for (;;) {
        int exchanging = 0;
        for (int i = 0; i < lanes; ++i) {
            threadIdx = dim3(first + (reversed ? lanes - 1 - i : i), 0, 0);
            current = block->fibers[threadIdx.x].get();
            if (current->state != State::finished) switch_between(scheduler, current->resume);
            exchanging += current->state == State::at_warp_exchange;
        }
        if (exchanging == 0) return;
        if (exchanging < WARP) fail("only part of a warp came to an instruction that needs all of it");
    }
}

void start_block(size_t place) {
    if (resident.size() <= place) resident.resize(place + 1);
    block = &resident[place];
    while (block->fibers.size() < blockDim.x) add_fiber();
    block->memory.resize((shared_size + 2 * GUARD_BYTES) / sizeof(Offer) + 1);
    std::memset(block->arena(), POISON, shared_size + 2 * GUARD_BYTES);
    for (unsigned i = 0; i < blockDim.x; ++i) {
        block->fibers[i]->state = State::ready;
        block->fibers[i]->exchanges = 0;
        block->fibers[i]->copies.clear();
    }
}

// Runs the block to its end, or to the grid's next barrier. Returns whether it has ended.
bool run_block() {
    const int threads = blockDim.x, warps = (threads + WARP - 1) / WARP;
    const auto count = [&](State state) {
        return std::count_if(block->fibers.begin(), block->fibers.begin() + threads, [&](auto& fiber) { return fiber->state == state; });
    };
    for (;;) {
        for (int i = 0; i < warps; ++i) {
            const int first = WARP * (reversed ? warps - 1 - i : i);
            run_warp(first, std::min(WARP, threads - first));
        }
        const int64_t finished = count(State::finished), waiting = count(State::at_grid_barrier);
        if (waiting == threads) return false;
        if (finished == threads) break;
        if (finished > 0) fail("some threads left while others waited at a barrier");
        if (waiting > 0) fail("only part of a block came to the grid's barrier");
    }
    if (!is_poison(block->arena()) || !is_poison(block->arena() + GUARD_BYTES + shared_size)) fail("a write outside shared memory");
    return true;
}

// Returns whether the launch is to run.
bool start_grid(dim3 blocks, int threads, size_t shared_bytes, size_t extra_bytes, const std::function<void()>& thread) {
    if (!blocks.x || !blocks.y || !blocks.z || blocks.x > INT32_MAX || blocks.y > 65535 || blocks.z > 65535 || threads < 1 ||
        threads > 1024 || shared_bytes > SHARED_LIMIT)
        throw std::runtime_error("emulator: a launch outside CUDA's limits");
    ++launches;
    gridDim = blocks;
    blockDim = dim3(threads);
    kernel = &thread;
    struct_size = shared_bytes;
    shared_size = shared_bytes + extra_bytes;
    fault.clear();
    return !counting;
}

}  // namespace

void fail(const char* reason) {
    if (fault.empty()) fault = reason;
}

void require_in_shared_memory(const void* start, size_t bytes) {
    if (!holds({reinterpret_cast<uintptr_t>(block->arena() + GUARD_BYTES), shared_size}, start, bytes)) fail("an access outside shared memory");
}

void require_in_a_buffer(const void* start, size_t bytes) {
    if (holds({reinterpret_cast<uintptr_t>(block->arena() + GUARD_BYTES), shared_size}, start, bytes)) return;
    bytes_read += bytes;
    if (std::none_of(buffers.begin(), buffers.end(), [&](const auto& buffer) { return holds(buffer, start, bytes); }))
        fail("a vector read outside every buffer");
}

const Offer* exchange(const Offer& mine) {
    Offer* all = offers[current->exchanges++ % 2];
    all[threadIdx.x % WARP] = mine;
    wait_as(State::at_warp_exchange);
    return all;
}

// A copy may land at any time before its wait, so until then its place holds neither the old bytes nor the new.
void start_copy(void* to, const void* from) {
    require_in_shared_memory(to, 16);
    if (from) require_in_a_buffer(from, 16);
    if (!fault.empty()) return;
    std::memset(to, POISON, 16);
    current->copies.push_back({to, from, current->batches});
}

void commit_copies() { ++current->batches; }

void finish_copies(size_t batches_left) {
    static const unsigned char zeros[16] = {};
    for (auto& copies = current->copies; !copies.empty() && copies.front().batch + batches_left < current->batches; copies.pop_front())
        std::memcpy(copies.front().to, copies.front().from ? copies.front().from : zeros, 16);
}

void* shared_memory(size_t bytes) {
    if (bytes != struct_size) fail("a kernel was launched with another shared-memory struct than it uses");
    return block->arena() + GUARD_BYTES;
}

void set_card(int architecture, int multiprocessors, int block_bytes) { card = {architecture, multiprocessors, block_bytes}; }

void run_grid(dim3 blocks, int threads, size_t shared_bytes, const std::function<void()>& thread) {
    if (!start_grid(blocks, threads, shared_bytes, 0, thread)) return;
    const uint64_t count = uint64_t(blocks.x) * blocks.y * blocks.z;
    for (uint64_t i = 0; i < count && fault.empty(); ++i) {
        const uint64_t index = reversed ? count - 1 - i : i;
        blockIdx = dim3(index % blocks.x, index / blocks.x % blocks.y, index / blocks.x / blocks.y);
        start_block(0);
        while (!run_block()) fail("the grid's barrier, in a launch that is not cooperative");
    }
    if (!fault.empty()) throw std::runtime_error("emulator: " + fault);
}

void run_cooperative(int blocks, int threads, size_t shared_bytes, size_t extra_bytes, const std::function<void()>& thread) {
    if (blocks > card.multiprocessors || shared_bytes + extra_bytes > size_t(card.block_bytes))
        throw std::runtime_error("emulator: a cooperative launch that the card cannot hold at once");
    if (!start_grid(dim3(blocks), threads, shared_bytes, extra_bytes, thread)) return;
    for (int i = 0; i < blocks; ++i) start_block(i);
    for (int ended = 0; ended < blocks;) {
        ended = 0;
        for (int i = 0; i < blocks; ++i) {
            blockIdx = dim3(reversed ? blocks - 1 - i : i, 0, 0);
            block = &resident[blockIdx.x];
            ended += run_block();
        }
        if (ended > 0 && ended < blocks) fail("some blocks left while others waited at the grid's barrier");
    }
    if (!fault.empty()) throw std::runtime_error("emulator: " + fault);
}

void sync_grid() { wait_as(State::at_grid_barrier); }

}  // namespace emulator

void __syncthreads() { emulator::wait_as(emulator::State::at_barrier); }
