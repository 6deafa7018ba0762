// Best fit within large mappings, joining free neighbours, so that blocks of any sizes reuse the same
// pages. The untouched end of a mapping is its largest gap, and so is used last.
#include "core/buffers.h"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>
#include <set>

#include "core/pages.h"
#include "core/view.h"

namespace dn::buffers {
namespace {

constexpr size_t LINE = 64, HUGE_PAGE = 2 << 20;
// Blocks whose sizes are powers of two would otherwise start in the same sets of the cache.
constexpr size_t STAGGER = 3 * LINE;

bool is_pooled(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    return false;  // the sanitizer guards only malloc's blocks
#else
    return bytes >= 32 << 10;
#endif
}

size_t padded(size_t bytes) { return round_up(bytes, LINE) + STAGGER; }

class Pool {
  public:
    void lock() { mutex.lock(); }
    void unlock() { mutex.unlock(); }

    void* take(size_t bytes) {
        const std::lock_guard lock(mutex);
        if (by_size.lower_bound({bytes, 0}) == by_size.end()) grow(bytes);
        const auto [size, start] = *by_size.lower_bound({bytes, 0});
        remove_gap(start);
        if (size > bytes) add_gap(start + bytes, size - bytes);
        return reinterpret_cast<void*>(start);
    }

    void give_back(uintptr_t start, size_t bytes) {
        const std::lock_guard lock(mutex);
        const uintptr_t end = start + bytes;
        if (gaps.count(end) && !mappings.count(end)) bytes += remove_gap(end);
        if (auto before = gaps.lower_bound(start); before != gaps.begin() && !mappings.count(start)) {
            --before;
            if (before->first + before->second == start) {
                start = before->first;
                bytes += remove_gap(start);
            }
        }
        add_gap(start, bytes);
    }

    void release() {
        const std::lock_guard lock(mutex);
        unmap_unused();
        for (const auto [start, size] : gaps) pages::discard(reinterpret_cast<void*>(start), size);
    }

  private:
    std::mutex mutex;
    std::map<uintptr_t, size_t> mappings, gaps;  // sizes, by start
    std::set<std::pair<size_t, uintptr_t>> by_size;  // the gaps again

    void add_gap(uintptr_t start, size_t size) {
        gaps.emplace(start, size);
        by_size.emplace(size, start);
    }

    size_t remove_gap(uintptr_t start) {
        const size_t size = gaps.extract(start).mapped();
        by_size.erase({size, start});
        return size;
    }

    void unmap_unused() {
        for (auto mapping = mappings.begin(); mapping != mappings.end();) {
            const auto [start, size] = *mapping;
            if (!by_size.count({size, start})) {
                ++mapping;
                continue;
            }
            remove_gap(start);
            pages::unmap(reinterpret_cast<void*>(start), size);
            mapping = mappings.erase(mapping);
        }
    }

    void grow(size_t bytes) {
        unmap_unused();
        const size_t needed = round_up(bytes, HUGE_PAGE);
        for (const size_t size : {std::max(needed, pages::roomy_bytes()), needed}) {
            void* start = pages::map(size);
            if (!start) continue;
            mappings.emplace(reinterpret_cast<uintptr_t>(start), size);
            return add_gap(reinterpret_cast<uintptr_t>(start), size);
        }
        throw std::bad_alloc();
    }
};

// Never destroyed: tensors may outlive this library's static objects.
Pool& pool() {
    static Pool& only = []() -> Pool& {
#ifndef _WIN32
        // A forked child must not inherit the lock from a thread that it does not have.
        pthread_atfork([] { pool().lock(); }, [] { pool().unlock(); }, [] { pool().unlock(); });
#endif
        return *new Pool;
    }();
    return only;
}

}  // namespace

void* take(size_t bytes) { return is_pooled(bytes) ? pool().take(padded(bytes)) : operator new(bytes, std::align_val_t(LINE)); }

void give_back(void* block, size_t bytes) {
    if (is_pooled(bytes))
        pool().give_back(reinterpret_cast<uintptr_t>(block), padded(bytes));
    else
        operator delete(block, std::align_val_t(LINE));
}

void release() { pool().release(); }

}  // namespace dn::buffers
