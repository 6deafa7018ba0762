// The calls that a compiler makes for `omp parallel`. torch brings GCC's runtime on Linux, LLVM's on macOS
// and Intel's on Windows. The first two have GCC's entry point, and the last two have Intel's.
#include "core/threads.h"

#include <stdexcept>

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
    if (!kmpc_fork_call) throw std::logic_error("the CPU kernels have no OpenMP runtime for their threads");
    static SourceLocation here;
    kmpc_push_num_threads(&here, kmpc_global_thread_num(&here), wanted);
    kmpc_fork_call(&here, 1, [](int32_t*, int32_t*, Region* region) { take_part(region); }, &region);
}

}  // namespace dn::threads
