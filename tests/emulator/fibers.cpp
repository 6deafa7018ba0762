// Runs a grid one block at a time. A block's threads are fibers that run until their next barrier.
// A warp runs as far ahead of the others as the block's barriers let it.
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
int architecture = 80;
bool counting = false;
int64_t launches = 0;
std::vector<std::pair<uintptr_t, size_t>> buffers;  // the start and size of each that this call was given

namespace {

constexpr size_t STACK_BYTES = 64 << 10, SHARED_LIMIT = 48 << 10, GUARD_BYTES = 1 << 10;
constexpr unsigned char POISON = 0xff;  // a NaN as a float
constexpr int WARP = 32;

enum class State { ready, at_warp_exchange, at_barrier, finished };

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

jmp_buf scheduler;
std::vector<std::unique_ptr<Fiber>> fibers;
Fiber* current = nullptr;
const std::function<void()>* kernel = nullptr;
alignas(16) unsigned char arena[GUARD_BYTES + SHARED_LIMIT + GUARD_BYTES];
size_t shared_size = 0;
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
    current = fibers.emplace_back(new Fiber).get();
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

// Runs these lanes to their next barrier. Returns how many have left the kernel.
int run_warp(int first, int lanes) {
    for (;;) {
        int exchanging = 0, finished = 0;
        for (int i = 0; i < lanes; ++i) {
            threadIdx = dim3(first + (reversed ? lanes - 1 - i : i), 0, 0);
            current = fibers[threadIdx.x].get();
            if (current->state != State::finished) switch_between(scheduler, current->resume);
            exchanging += current->state == State::at_warp_exchange;
            finished += current->state == State::finished;
        }
        if (exchanging == 0) return finished;
        if (exchanging < WARP) fail("only part of a warp came to an instruction that needs all of it");
    }
}

void run_block(int threads) {
    std::memset(arena, POISON, shared_size + 2 * GUARD_BYTES);
    for (int i = 0; i < threads; ++i) {
        fibers[i]->state = State::ready;
        fibers[i]->exchanges = 0;
        fibers[i]->copies.clear();
    }
    const int warps = (threads + WARP - 1) / WARP;
    for (int finished = 0; finished < threads;) {
        finished = 0;
        for (int i = 0; i < warps; ++i) {
            const int first = WARP * (reversed ? warps - 1 - i : i);
            finished += run_warp(first, std::min(WARP, threads - first));
        }
        if (finished > 0 && finished < threads) fail("some threads left while others waited at a barrier");
    }
    if (!is_poison(arena) || !is_poison(arena + GUARD_BYTES + shared_size)) fail("a write outside shared memory");
}

}  // namespace

void fail(const char* reason) {
    if (fault.empty()) fault = reason;
}

void require_in_shared_memory(const void* start, size_t bytes) {
    if (!holds({reinterpret_cast<uintptr_t>(arena + GUARD_BYTES), shared_size}, start, bytes)) fail("an access outside shared memory");
}

void require_in_a_buffer(const void* start, size_t bytes) {
    if (holds({reinterpret_cast<uintptr_t>(arena + GUARD_BYTES), shared_size}, start, bytes)) return;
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
    if (bytes != shared_size) fail("a kernel was launched with another shared-memory struct than it uses");
    return arena + GUARD_BYTES;
}

void run_grid(dim3 blocks, int threads, size_t shared_bytes, const std::function<void()>& thread) {
    const uint64_t count = uint64_t(blocks.x) * blocks.y * blocks.z;
    if (count == 0 || blocks.x > INT32_MAX || blocks.y > 65535 || blocks.z > 65535 || threads < 1 || threads > 1024 ||
        shared_bytes > SHARED_LIMIT)
        throw std::runtime_error("emulator: a launch outside CUDA's limits");
    ++launches;
    if (counting) return;
    while (int(fibers.size()) < threads) add_fiber();
    gridDim = blocks;
    blockDim = dim3(threads);
    kernel = &thread;
    shared_size = shared_bytes;
    fault.clear();
    for (uint64_t i = 0; i < count && fault.empty(); ++i) {
        const uint64_t block = reversed ? count - 1 - i : i;
        blockIdx = dim3(block % blocks.x, block / blocks.x % blocks.y, block / blocks.x / blocks.y);
        run_block(threads);
    }
    if (!fault.empty()) throw std::runtime_error("emulator: " + fault);
}

}  // namespace emulator

void __syncthreads() { emulator::wait_as(emulator::State::at_barrier); }
