// Threads and their scratch memory. Work is split the same way on every run, so sums repeat.
#pragma once

#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <new>

#include "core/buffers.h"
#include "core/params.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace dn::DN_TARGET {

// Saturated logits give denormal gradients, and x86 takes a hundred cycles over each.
class FlushDenormals {
#if defined(__x86_64__)
    unsigned saved = _mm_getcsr();

  public:
    FlushDenormals() { _mm_setcsr(saved | 0x8040); }
    ~FlushDenormals() { _mm_setcsr(saved); }
#endif
};

inline int workers_for(const Launch& launch, int64_t units) { return int(most<int64_t>(1, least<int64_t>(launch.threads, units))); }

// Calls body(worker, begin, end) once per worker, with consecutive shares of [0, units).
template <class Body>
void parallel(const Launch& launch, int64_t units, Body body) {
    const int workers = workers_for(launch, units);
    std::exception_ptr failure;
    // The team keeps one size, since libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel for schedule(static, 1) num_threads(launch.threads) if (workers > 1)
    for (int worker = 0; worker < workers; ++worker) {
        try {
            [[maybe_unused]] const FlushDenormals flush;
            body(worker, units * worker / workers, units * (worker + 1) / workers);
        } catch (...) {
#pragma omp critical
            failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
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
