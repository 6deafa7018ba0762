// What an x86 processor can run, and what it runs well. It asks the processor itself, because
// __builtin_cpu_supports needs a library that clang does not have on every system.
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
    constexpr long REQUEST_PERMISSION = 0x1023, TILE_DATA = 18;
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return false;
#endif
}

// Zeros, if the processor does not have that leaf.
struct Cpuid {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    explicit Cpuid(unsigned leaf, unsigned subleaf = 0) { __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx); }
};

inline bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The kinds of register that the system saves when it switches threads.
inline unsigned saved_registers() {
    unsigned low = 0, high;
    if (Cpuid(1).ecx & bit_OSXSAVE) asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

struct Processor {
    static constexpr unsigned YMM = 0x06, ZMM = 0xe6;
    static constexpr unsigned AVX512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    static constexpr unsigned AVX512_BF16 = 1 << 5, AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24;

    bool avx2 = has_all(saved_registers(), YMM) && has_all(Cpuid(1).ecx, bit_AVX | bit_FMA) && has_all(Cpuid(7).ebx, bit_AVX2);
    bool avx512 = avx2 && !is_held_to_avx2() && has_all(saved_registers(), ZMM) && has_all(Cpuid(7).ebx, AVX512);
    bool dot_product = avx512 && Cpuid(7).eax >= 1 && has_all(Cpuid(7, 1).eax, AVX512_BF16);
    // vdpbf16ps multiplies at twice the speed of fp32 on Zen 4 and 5, and at no more than fp32's on Intel.
    bool fast_dot_product = dot_product && Cpuid(0).ebx == signature_AMD_ebx;
    bool amx = dot_product && has_all(Cpuid(7).edx, AMX_BF16 | AMX_TILE) && obtain_amx();
};

}  // namespace dn::bindings
