#include "core/pages.h"

#include <cstdint>
#include <utility>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace dn::pages {
namespace {

std::pair<void*, size_t> whole_pages(void* start, size_t bytes, size_t page) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(start);
    const uintptr_t first = (address + page - 1) / page * page, end = (address + bytes) / page * page;
    return {reinterpret_cast<void*>(first), first < end ? end - first : 0};
}

}  // namespace

#ifdef _WIN32

void* map(size_t bytes) { return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }

void unmap(void* start, size_t) { VirtualFree(start, 0, MEM_RELEASE); }

void discard(void* start, size_t bytes) {
    const auto [first, size] = whole_pages(start, bytes, 4096);
    if (!size) return;
    VirtualAlloc(first, size, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(first, size);  // which takes pages that are not locked out of the working set
}

// Windows counts them all against the size of memory and the paging file.
size_t roomy_bytes() { return 128 << 20; }

#else

void* map(size_t bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
    return start;
}

void unmap(void* start, size_t bytes) { munmap(start, bytes); }

void discard(void* start, size_t bytes) {
    const auto [first, size] = whole_pages(start, bytes, sysconf(_SC_PAGESIZE));
    if (size) madvise(first, size, MADV_DONTNEED);
}

size_t roomy_bytes() {
    rlimit limit;  // `ulimit -v`
    const bool is_limited = getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
    return is_limited ? 32 << 20 : 1 << 30;
}

#endif

}  // namespace dn::pages
