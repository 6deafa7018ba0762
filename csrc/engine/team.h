// Threads that stay together through many short layers.
// An OpenMP region for each layer waits for every thread each time, and on a busy machine that can
// cost a time slice for each layer. Here the leader does any share that its owner has not begun.
#pragma once

#include "cpu/parallel.h"

namespace dn::DN_TARGET::engine {

// Calls task(context, i) for each member i of the team that this thread leads. False if it leads none.
bool run_in_team(void (*task)(const void* context, int member), const void* context);

// As `parallel`, but in this thread's team if it has one. `body` must not throw.
template <class Body>
void share_out(const Launch& launch, int64_t units, Body body) {
    const int workers = workers_for(launch, units);
    const auto share = [&](int worker) {
        if (worker < workers) body(worker, units * worker / workers, units * (worker + 1) / workers);
    };
    if (!run_in_team([](const void* context, int worker) { (*static_cast<decltype(&share)>(context))(worker); }, &share)) parallel(launch, units, body);
}

}  // namespace dn::DN_TARGET::engine
