#include "kernel/target.h"

#include "base/cleanup.h"

#include <string.h>

#define SCALEF                                                                                     \
    .scale_intrinsics = { "llvm.x86.avx512.mask.scalef.ps.512",                                    \
                          "llvm.x86.avx512.mask.scalef.pd.512" }

/* Each asks for the oldest version of PTX that has it, so that any driver for the GPU loads it. */
#define GPU(number, ptx)                                                                           \
    { "sm_" #number,                                                                               \
      ARCH_NVPTX,                                                                                  \
      "sm_" #number,                                                                               \
      "+ptx" #ptx,                                                                                 \
      16,                                                                                          \
      .converts_float16 = true,                                                                    \
      .has_fma = true,                                                                             \
      .backend = BACKEND_CUDA,                                                                     \
      .capability = (number) }

const struct isa_info isas[N_ISAS] = {
    [ISA_SSE2] = { "sse2", ARCH_X86_64, "x86-64", "", 16, .cannot_round = true },
    [ISA_SSE4] = { "sse4.2", ARCH_X86_64, "x86-64-v2", "", 16 },
    [ISA_AVX2] = { "avx2", ARCH_X86_64, "x86-64-v3", "", 32, .converts_float16 = true,
                   .has_fma = true, .can_stream = true },
    [ISA_AVX512] = { "avx512", ARCH_X86_64, "x86-64-v4", "", 64, .converts_float16 = true,
                     .has_fma = true, .has_mask_registers = true, .can_stream = true, SCALEF },
    [ISA_AVX512_VBMI2] = { "avx512-vbmi2", ARCH_X86_64, "x86-64-v4", "+avx512vbmi,+avx512vbmi2", 64,
                           .converts_float16 = true, .has_fma = true, .has_mask_registers = true,
                           .can_stream = true, SCALEF },
    [ISA_NEON] = { "neon", ARCH_AARCH64, "generic", "+neon", 16, .converts_float16 = true,
                   .has_fma = true, .rounds_int64_twice = true },
    [ISA_SM_75] = GPU(75, 63),
    [ISA_SM_80] = GPU(80, 70),
    [ISA_SM_90] = GPU(90, 78),
};

/* LLVM ends the process on a name that it does not know, so only these ever reach it. */
static const struct {
    const char *name;
    enum isa isa;
} cpus[] = {
    [TARGET_HOST] = { "host", ISA_SSE2 },
    { "x86-64", ISA_SSE2 },
    { "x86-64-v2", ISA_SSE4 },
    { "x86-64-v3", ISA_AVX2 },
    { "x86-64-v4", ISA_AVX512 },
    { "nehalem", ISA_SSE4 },
    { "westmere", ISA_SSE4 },
    { "sandybridge", ISA_SSE4 },
    { "ivybridge", ISA_SSE4 },
    { "haswell", ISA_AVX2 },
    { "broadwell", ISA_AVX2 },
    { "skylake", ISA_AVX2 },
    { "alderlake", ISA_AVX2 },
    { "raptorlake", ISA_AVX2 },
    { "meteorlake", ISA_AVX2 },
    { "arrowlake", ISA_AVX2 },
    { "sierraforest", ISA_AVX2 },
    { "skylake-avx512", ISA_AVX512 },
    { "cascadelake", ISA_AVX512 },
    { "cooperlake", ISA_AVX512 },
    { "icelake-client", ISA_AVX512_VBMI2 },
    { "icelake-server", ISA_AVX512_VBMI2 },
    { "tigerlake", ISA_AVX512_VBMI2 },
    { "rocketlake", ISA_AVX512_VBMI2 },
    { "sapphirerapids", ISA_AVX512_VBMI2 },
    { "emeraldrapids", ISA_AVX512_VBMI2 },
    { "graniterapids", ISA_AVX512_VBMI2 },
    { "znver1", ISA_AVX2 },
    { "znver2", ISA_AVX2 },
    { "znver3", ISA_AVX2 },
    { "znver4", ISA_AVX512_VBMI2 },
    { "znver5", ISA_AVX512_VBMI2 },
    { "generic", ISA_NEON },
    { "cortex-a72", ISA_NEON },
    { "cortex-a76", ISA_NEON },
    { "neoverse-n1", ISA_NEON },
    { "neoverse-n2", ISA_NEON },
    { "neoverse-v1", ISA_NEON },
    { "neoverse-v2", ISA_NEON },
    { "tsv110", ISA_NEON },
    { "ampere1", ISA_NEON },
    { "apple-m1", ISA_NEON },
};

#if defined(__x86_64__)
#include <cpuid.h>

/* The builtin also checks that the operating system saves the wider registers. */
enum isa isa_of_host(void)
{
    if (!__builtin_cpu_supports("x86-64-v2"))
        return ISA_SSE2;
    if (!__builtin_cpu_supports("x86-64-v3"))
        return ISA_SSE4;
    if (!__builtin_cpu_supports("x86-64-v4"))
        return ISA_AVX2;
    if (!__builtin_cpu_supports("avx512vbmi") || !__builtin_cpu_supports("avx512vbmi2"))
        return ISA_AVX512;
    return ISA_AVX512_VBMI2;
}

/* It has been measured only on AMD's. */
bool host_streams_quickly(void)
{
    return __builtin_cpu_is("amd");
}

uint32_t host_signature(void)
{
    unsigned eax = 0, ebx, ecx, edx;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    return eax;
}

#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include <stdio.h>

enum isa isa_of_host(void)
{
    return ISA_NEON;
}

bool host_streams_quickly(void)
{
    return false;
}

/* The first core's. The register itself would answer for whichever kind of core we are on. */
uint32_t host_signature(void)
{
    char midr[32] = "";
    FILE *file = fopen("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "re");
    bool is_known = file && fgets(midr, sizeof midr, file);
    if (file)
        fclose(file);
    return is_known ? (uint32_t)strtoull(midr, NULL, 16) : 0;
}

#else
#error "opkiln runs on x86-64 and little-endian AArch64"
#endif

bool isa_limit_to_host(enum isa *isa, struct error *err)
{
    enum isa host = isa_of_host();
    if (isa_includes(*isa, host))
        *isa = host;
    return isa_includes(host, *isa) ||
           fail(err, ERR_VERSION,
                "the client runs %s code and the daemon %s, of another architecture; give this "
                "client its own OPKILN_SOCKET and OPKILN_STATE_DIR",
                isas[*isa].name, isas[host].name);
}

bool isa_parse(const char *name, enum isa *isa, struct error *err)
{
    for (enum isa i = ISA_SSE2; i < N_ISAS; i++) {
        if (strcmp(name, isas[i].name) == 0) {
            *isa = i;
            return true;
        }
    }
    return fail(err, ERR_ARGUMENT, "unknown instruction set '%.64s'", name);
}

bool target_parse(const char *cpu, enum isa usable, struct target *target, struct error *err)
{
    if (!cpu || strcmp(cpu, "host") == 0 || strcmp(cpu, "native") == 0) {
        *target = (struct target){ .isa = (uint8_t)usable, .cpu = TARGET_HOST };
        return true;
    }
    for (int i = 0; i < COUNT_OF(cpus); i++) {
        if (strcmp(cpu, cpus[i].name) != 0)
            continue;
        if (isas[cpus[i].isa].arch != isas[usable].arch)
            return fail(err, ERR_ARGUMENT, "CPU %s is of another architecture than this machine",
                        cpu);
        if (!isa_includes(usable, cpus[i].isa))
            return fail(err, ERR_ARGUMENT, "CPU %s needs %s, but this machine stops at %s", cpu,
                        isas[cpus[i].isa].name, isas[usable].name);
        *target = (struct target){ .isa = (uint8_t)cpus[i].isa, .cpu = (uint8_t)i };
        return true;
    }
    error_set(err, ERR_ARGUMENT, "unknown CPU '%.64s'; the CPUs are ", cpu);
    for (int i = 0, n_listed = 0; i < COUNT_OF(cpus); i++)
        if (i == TARGET_HOST || isas[cpus[i].isa].arch == isas[usable].arch)
            error_append_item(err, n_listed++, cpus[i].name);
    return false;
}

bool target_of_gpu(int capability, struct target *target, struct error *err)
{
    for (int isa = N_ISAS - 1; isa >= ISA_SM_75; isa--) {
        if (isas[isa].backend == BACKEND_CUDA && isas[isa].capability <= capability) {
            *target = (struct target){ .isa = (uint8_t)isa };
            return true;
        }
    }
    return fail(err, ERR_VERSION, "the GPU is sm_%d, but opkiln needs %s or later", capability,
                isas[ISA_SM_75].name);
}

bool target_parse_gpu(const char *name, struct target *target, struct error *err)
{
    size_t n_digits = strncmp(name, "sm_", 3) == 0 ? strspn(name + 3, "0123456789") : 0;
    if (n_digits < 2 || n_digits > 3 || name[3 + n_digits])
        return fail(err, ERR_ARGUMENT, "the target must be a GPU's, such as sm_90, not '%.64s'",
                    name);
    return target_of_gpu((int)strtol(name + 3, NULL, 10), target, err);
}

bool target_is_valid(struct target target)
{
    return target.isa < N_ISAS && target.cpu < COUNT_OF(cpus) &&
           (target.cpu == TARGET_HOST || isas[cpus[target.cpu].isa].arch == isas[target.isa].arch);
}

const char *target_cpu_name(struct target target)
{
    return target_backend(target) == BACKEND_CPU ? cpus[target.cpu].name : "gpu";
}
