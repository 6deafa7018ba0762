// Pages of memory, straight from the system.
#pragma once

#include <cstddef>

namespace dn::pages {

// Null if the system refuses.
void* map(size_t bytes);
void unmap(void* start, size_t bytes);

// The whole pages in this range leave memory, and lose their contents. They stay mapped.
void discard(void* start, size_t bytes);

// How much to map at a time. Untouched pages cost nothing, unless a limit counts them.
size_t roomy_bytes();

}  // namespace dn::pages
