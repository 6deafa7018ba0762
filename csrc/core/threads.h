// A team of threads from the OpenMP runtime that torch has loaded. The extension links no runtime of its
// own: a second pool's idle threads would spin on the cores that the first one needs.
#pragma once

#include <cstdint>
#include <functional>

namespace dn::threads {

// `find` gives the address of one of the runtime's functions, or 0.
void use_runtime(const std::function<uintptr_t(const char*)>& find);

// Calls task(context, member, members) on each thread of a team, of which the caller is member 0.
// The runtime may give fewer members than were wanted. `task` must not throw.
void run(int wanted, void (*task)(const void* context, int member, int members), const void* context);

template <class Task>
void run(int wanted, const Task& task) {
    run(wanted, [](const void* context, int member, int members) { (*static_cast<const Task*>(context))(member, members); }, &task);
}

}  // namespace dn::threads
