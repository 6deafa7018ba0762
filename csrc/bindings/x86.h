// What an x86 processor can run, and what it runs well.
#pragma once

#include <cpuid.h>

#include <cstdlib>
#include <cstring>

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace dn::bindings {

// The setting that holds torch to AVX2 holds us too, so that the two can be compared there.
inline bool is_held_to_avx2() {
    const char* capability = std::getenv("ATEN_CPU_CAPABILITY");
    return capability && std::strcmp(capability, "avx2") == 0;
}

// Linux lets a process use the tile registers only once it has asked.
inline bool obtain_amx() {
#ifdef __linux__
    constexpr unsigned AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24;
    constexpr long REQUEST_PERMISSION = 0x1023, TILE_DATA = 18;
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !(edx & AMX_BF16) || !(edx & AMX_TILE)) return false;
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return false;
#endif
}

struct Processor {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && !is_held_to_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    bool dot_product = avx512 && __builtin_cpu_supports("avx512bf16");
    // vdpbf16ps multiplies at twice the speed of fp32 on Zen 4 and 5, and at no more than fp32's on Intel.
    bool fast_dot_product = dot_product && __builtin_cpu_is("amd");
    bool amx = dot_product && obtain_amx();
};

}  // namespace dn::bindings
