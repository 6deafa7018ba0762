// Large blocks of memory, kept from one step for the next. malloc hands them back to the system, and
// faulting their pages in again costs more than the kernels that fill them. Any thread may call these.
#pragma once

#include <cstddef>

namespace dn::buffers {

// Starts on a cache line. Throws std::bad_alloc.
void* take(size_t bytes);
void give_back(void* block, size_t bytes);

// Returns the pages that no block uses to the system.
void release();

}  // namespace dn::buffers
