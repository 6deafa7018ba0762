// The calls that a compiler makes for `omp parallel`. torch brings GCC's runtime on Linux, LLVM's on macOS
// and Intel's on Windows. The first two have GCC's entry point, and the last two have Intel's.
#include "core/threads.h"

#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace dn::threads {
namespace {

struct Region {
    void (*task)(const void*, int, int);
    const void* context;
};

struct SourceLocation {  // Intel's ident_t
    int32_t reserved = 0, flags = 2, more_reserved[2] = {};
    const char* text = ";unknown;unknown;0;0;;";
};

int (*member_number)();
int (*member_count)();
void (*gomp_parallel)(void (*)(Region*), Region*, unsigned threads, unsigned flags);
int32_t (*kmpc_global_thread_num)(SourceLocation*);
void (*kmpc_push_num_threads)(SourceLocation*, int32_t thread, int32_t threads);
void (*kmpc_fork_call)(SourceLocation*, int32_t arguments, void (*)(int32_t*, int32_t*, Region*), ...);

void take_part(Region* region) { region->task(region->context, member_number(), member_count()); }

// The threads of a process without torch. They sleep between regions, and are never joined, since
// joining at exit can hang on Windows.
class OwnThreads {
  public:
    static OwnThreads& get() {
        static OwnThreads* only = [] {
#ifndef _WIN32
            // A forked child has none of the threads, and may have inherited the lock.
            pthread_atfork(nullptr, nullptr, [] { only = new OwnThreads; });
#endif
            return new OwnThreads;
        }();
        return *only;
    }

    void run(int wanted, const Region& region) {
        std::unique_lock lock(mutex);
        while (int(idle.size()) < wanted - 1 && add_worker()) {}
        Job job{region, 1, 0, {}};
        for (; job.members < wanted && !idle.empty(); idle.pop_back()) {
            idle.back()->job = &job;
            idle.back()->member = job.members++;
            idle.back()->has_job.notify_one();
        }
        lock.unlock();
        region.task(region.context, 0, job.members);
        lock.lock();
        job.is_done.wait(lock, [&] { return job.finished == job.members - 1; });
    }

  private:
    struct Job {
        Region region;
        int members, finished;
        std::condition_variable is_done;
    };
    struct Worker {
        Job* job = nullptr;
        int member = 0;
        std::condition_variable has_job;
    };

    // False if the system allows no more threads.
    bool add_worker() {
        auto worker = std::make_shared<Worker>();
        try {
            std::thread([this, worker] { serve(*worker); }).detach();
        } catch (const std::system_error&) {
            return false;
        }
        idle.push_back(worker.get());
        return true;
    }

    void serve(Worker& worker) {
        for (std::unique_lock lock(mutex);; idle.push_back(&worker)) {
            worker.has_job.wait(lock, [&] { return worker.job != nullptr; });
            Job& job = *std::exchange(worker.job, nullptr);
            lock.unlock();
            job.region.task(job.region.context, worker.member, job.members);
            lock.lock();
            if (++job.finished == job.members - 1) job.is_done.notify_one();
        }
    }

    std::mutex mutex;
    std::vector<Worker*> idle;
};

}  // namespace

void use_runtime(const std::function<uintptr_t(const char*)>& find) {
    const auto look_up = [&](auto*& function, const char* name) { function = reinterpret_cast<decltype(+function)>(find(name)); };
    look_up(member_number, "omp_get_thread_num");
    look_up(member_count, "omp_get_num_threads");
    look_up(gomp_parallel, "GOMP_parallel");
    look_up(kmpc_global_thread_num, "__kmpc_global_thread_num");
    look_up(kmpc_push_num_threads, "__kmpc_push_num_threads");
    look_up(kmpc_fork_call, "__kmpc_fork_call");
}

void run(int wanted, void (*task)(const void*, int, int), const void* context) {
    if (wanted <= 1) return task(context, 0, 1);
    Region region{task, context};
    if (gomp_parallel) return gomp_parallel(take_part, &region, wanted, 0);
    if (!kmpc_fork_call) return OwnThreads::get().run(wanted, region);
    static SourceLocation here;
    kmpc_push_num_threads(&here, kmpc_global_thread_num(&here), wanted);
    kmpc_fork_call(&here, 1, [](int32_t*, int32_t*, Region* region) { take_part(region); }, &region);
}

}  // namespace dn::threads
