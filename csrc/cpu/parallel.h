// Threads and their scratch memory. Work is split the same way on every run, so sums repeat.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <new>

#include "core/buffers.h"
#include "core/params.h"
#include "core/threads.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace dn::DN_TARGET {

// Saturated logits give denormal gradients, and x86 takes a hundred cycles over each. The logistic also
// needs this to reach 0, since its e^x is capped.
class FlushDenormals {
#if defined(__x86_64__)
    unsigned saved = _mm_getcsr();

  public:
    FlushDenormals() { _mm_setcsr(saved | 0x8040); }
    ~FlushDenormals() { _mm_setcsr(saved); }
#elif defined(__aarch64__)
    uint64_t saved;
    static void set(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }

  public:
    FlushDenormals() {
        asm volatile("mrs %0, fpcr" : "=r"(saved));
        set(saved | 1 << 24);
    }
    ~FlushDenormals() { set(saved); }
#endif
};

// Makes the stores that bypassed the cache visible to other threads.
inline void finish_streaming() {
#if defined(__x86_64__)
    _mm_sfence();
#endif
}

inline int workers_for(const Launch& launch, int64_t units) { return int(most<int64_t>(1, least<int64_t>(launch.threads, units))); }

// Calls body(worker, begin, end) for each of `workers` consecutive shares of [0, units).
template <class Body>
void in_shares(const Launch& launch, int workers, int64_t units, Body body) {
    std::exception_ptr failure;
    std::atomic<bool> has_failed = false;
    const auto run = [&](int worker) {
        try {
            [[maybe_unused]] const FlushDenormals flush;
            body(worker, units * worker / workers, units * (worker + 1) / workers);
            finish_streaming();
        } catch (...) {
            if (!has_failed.exchange(true)) failure = std::current_exception();
        }
    };
    // A thread starts on the share of its own number, and then takes whichever is next.
    std::atomic<int> next = launch.threads;
    // The team keeps one size, since libgomp ends the threads that a smaller team leaves out.
    threads::run(workers > 1 ? launch.threads : 1, [&](int member, int members) {
        for (int thread = member; thread < least(workers, launch.threads); thread += members)
            for (int worker = thread; worker < workers; worker = next++) run(worker);
    });
    if (failure) std::rethrow_exception(failure);
}

// One share for each thread.
template <class Body>
void parallel(const Launch& launch, int64_t units, Body body) {
    in_shares(launch, workers_for(launch, units), units, body);
}

// Several shares for each of a few threads, so that a thread which is slowed, as by the loader or by
// another program on its core, holds nobody up. A share has at least `grain` units.
inline int balanced_workers(const Launch& launch, int64_t units, int64_t grain = 1) {
    constexpr int MOST_SHARES = 24;
    const int64_t each = launch.threads > 1 ? least<int64_t>(MOST_SHARES / launch.threads, units / (grain * launch.threads)) : 1;
    return each > 1 ? int(each) * launch.threads : workers_for(launch, units);
}

template <class Body>
void balanced(const Launch& launch, int64_t units, int64_t grain, Body body) {
    in_shares(launch, balanced_workers(launch, units, grain), units, body);
}

// Cache-aligned floats, followed by zeros that a vector load may run into.
class Floats {
  public:
    Floats() = default;
    static Floats unset(int64_t size) { return Floats(size, size); }
    static Floats zeros(int64_t size) { return Floats(size, 0); }
    float* data() const { return memory.get(); }
    float& operator[](int64_t i) const { return memory[i]; }

  private:
    static constexpr int LINE = 16;
    struct GiveBack {
        size_t bytes;
        void operator()(float* block) const { buffers::give_back(block, bytes); }
    };
    std::unique_ptr<float[], GiveBack> memory;

    Floats(int64_t size, int64_t first_zero) {
        const size_t bytes = (size + LINE) * sizeof(float);
        memory = {static_cast<float*>(buffers::take(bytes)), GiveBack{bytes}};
        std::memset(data() + first_zero, 0, bytes - first_zero * sizeof(float));
    }
};

}  // namespace dn::DN_TARGET
