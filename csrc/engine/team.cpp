#include "engine/team.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "engine/engine.h"

namespace dn::DN_TARGET::engine {
namespace {

// Spins for about as long as a layer takes, and after that lets other threads have the core.
template <class Done>
void wait_until(Done is_done) {
    using std::chrono::steady_clock;
    const auto patience = steady_clock::now() + std::chrono::microseconds(200);
    while (!is_done()) {
        if (steady_clock::now() > patience) std::this_thread::yield();
#if defined(__x86_64__)
        _mm_pause();
#elif defined(__aarch64__)
        asm volatile("yield");
#endif
    }
}

class Team {
  public:
    explicit Team(int size) : shares(size) {}

    void lead(void (*next_task)(const void*, int), const void* next_context) {
        task = next_task;
        context = next_context;
        unfinished.store(int(shares.size()), std::memory_order_relaxed);
        const int64_t job = latest.load(std::memory_order_relaxed) + 1;
        latest.store(job, std::memory_order_release);
        for (size_t member = 0; member < shares.size(); ++member) attempt(job, int(member));
        wait_until([&] { return unfinished.load(std::memory_order_acquire) == 0; });
    }

    void follow(int member) {
        for (int64_t job = 0;;) {
            wait_until([&] { return latest.load(std::memory_order_relaxed) != job; });
            job = latest.load(std::memory_order_acquire);
            if (job == DISMISSED) return;
            attempt(job, member);
        }
    }

    void dismiss() { latest.store(DISMISSED, std::memory_order_release); }

  private:
    static constexpr int64_t DISMISSED = -1;

    // Each share is claimed once in every job, so a thread that comes late to an old job claims nothing.
    void attempt(int64_t job, int member) {
        std::atomic<int64_t>& claimed = shares[member].claimed;
        int64_t before = job - 1;
        if (claimed.load(std::memory_order_relaxed) != before || !claimed.compare_exchange_strong(before, job)) return;
        task(context, member);
        unfinished.fetch_sub(1, std::memory_order_release);
    }

    struct alignas(64) Share {
        std::atomic<int64_t> claimed{0};  // the last job in which it was
    };

    std::vector<Share> shares;
    alignas(64) std::atomic<int64_t> latest{0};
    void (*task)(const void*, int) = nullptr;
    const void* context = nullptr;
    alignas(64) std::atomic<int> unfinished{0};
};

thread_local Team* led = nullptr;

}  // namespace

bool run_in_team(void (*task)(const void*, int), const void* context) {
    if (led) led->lead(task, context);
    return led != nullptr;
}

void with_team(const Launch& launch, const std::function<void()>& work) {
    if (launch.threads == 1) return work();
    Team team(launch.threads);
    std::exception_ptr failure;
    threads::run(launch.threads, [&](int member, int) {
        [[maybe_unused]] const FlushDenormals flush;
        if (member > 0) {
            team.follow(member);
        } else {
            led = &team;
            try {
                work();
            } catch (...) {
                failure = std::current_exception();
            }
            led = nullptr;
            team.dismiss();
        }
    });
    if (failure) std::rethrow_exception(failure);
}

}  // namespace dn::DN_TARGET::engine
