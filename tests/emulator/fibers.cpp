// Runs a grid one block at a time. A block's threads are fibers that run until their next barrier.
// ucontext starts each fiber once; after that _longjmp switches them, as it makes no system call.
#undef _FORTIFY_SOURCE
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "cuda/launch.cuh"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

bool reversed = false;

namespace {

constexpr size_t STACK_BYTES = 64 << 10, SHARED_LIMIT = 48 << 10, GUARD_BYTES = 1 << 10;
constexpr unsigned char POISON = 0xff;  // a NaN as a float

struct Fiber {
    jmp_buf resume;
    std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
    bool finished = false;
};

jmp_buf scheduler;
std::vector<std::unique_ptr<Fiber>> fibers;
Fiber* current = nullptr;
const std::function<void()>* kernel = nullptr;
alignas(16) unsigned char arena[GUARD_BYTES + SHARED_LIMIT + GUARD_BYTES];
size_t shared_size = 0;
std::string fault;

__attribute__((noinline)) void switch_between(jmp_buf from, jmp_buf to) {
    if (!_setjmp(from)) _longjmp(to, 1);
}

void fiber_main() {
    for (;;) {
        switch_between(current->resume, scheduler);
        (*kernel)();
        current->finished = true;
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

void run_block(int threads) {
    std::memset(arena, POISON, shared_size + 2 * GUARD_BYTES);
    for (int i = 0; i < threads; ++i) fibers[i]->finished = false;
    for (int finished = 0; finished < threads;) {
        for (int i = 0; i < threads; ++i) {
            threadIdx = dim3(reversed ? threads - 1 - i : i, 0, 0);
            current = fibers[threadIdx.x].get();
            if (current->finished) continue;
            switch_between(scheduler, current->resume);
            finished += current->finished;
        }
        if (finished > 0 && finished < threads) fault = "some threads left while others waited at a barrier";
    }
    if (!is_poison(arena) || !is_poison(arena + GUARD_BYTES + shared_size)) fault = "a write outside shared memory";
}

}  // namespace

void* shared_memory(size_t bytes) {
    if (bytes != shared_size) fault = "a kernel was launched with another shared-memory struct than it uses";
    return arena + GUARD_BYTES;
}

void run_grid(dim3 blocks, int threads, size_t shared_bytes, const std::function<void()>& thread) {
    const uint64_t count = uint64_t(blocks.x) * blocks.y * blocks.z;
    if (count == 0 || blocks.x > INT32_MAX || blocks.y > 65535 || blocks.z > 65535 || threads < 1 || threads > 1024 ||
        shared_bytes > SHARED_LIMIT)
        throw std::runtime_error("emulator: a launch outside CUDA's limits");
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

void __syncthreads() { emulator::switch_between(emulator::current->resume, emulator::scheduler); }
