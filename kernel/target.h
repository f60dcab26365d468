/* The processor that a kernel is compiled for. Any thread.
 *
 * Only the compile worker links LLVM, yet the daemon must name a target to search its cache, and
 * must never run code that this machine lacks the instructions for. So a target is one of a few
 * instruction sets, found by asking the processor, and a CPU to tune for. A GPU has only the
 * first, since its driver tunes the code. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Each has a table of functions in runtime/backends.c, and one in codegen/compile.c. These numbers
 * are public, as `opkiln_device_kind`. */
enum backend_kind { BACKEND_CPU, BACKEND_CUDA, N_BACKENDS };

enum arch { ARCH_X86_64, ARCH_AARCH64, ARCH_NVPTX, N_ARCHS };

/* Keys store these numbers, so a new one goes last. Compare them with isa_includes(). */
enum isa {
    ISA_SSE2,
    ISA_SSE4,
    ISA_AVX2,
    ISA_AVX512,
    ISA_AVX512_VBMI2,
    ISA_NEON,
    ISA_SM_75,
    ISA_SM_80,
    ISA_SM_90,
    N_ISAS
};

struct isa_info {
    const char *name;
    enum arch arch;
    const char *llvm_cpu;
    const char *llvm_features;
    int vector_bytes;
    bool converts_float16; /* to and from float32, in one instruction */
    bool cannot_round;     /* a float to a whole number, in one instruction */
    bool has_fma;
    bool has_mask_registers;
    bool can_stream; /* stores past the caches, on some CPU where that is known to be quicker */
    /* Multiply a register of float32, and one of float64, by powers of two; NULL if it cannot. */
    const char *scale_intrinsics[2];
    /* LLVM converts a vector of 64-bit integers to float32 by way of float64. */
    bool rounds_int64_twice;
    enum backend_kind backend;
    int capability; /* of a GPU: the least that it needs, as 10 * major + minor */
};

extern const struct isa_info isas[N_ISAS];

/* Whether code for `part` runs wherever code for `isa` does. */
static inline bool isa_includes(enum isa isa, enum isa part)
{
    return isas[isa].arch == isas[part].arch && isa >= part;
}

struct target {
    uint8_t isa;
    uint8_t cpu; /* TARGET_HOST, or one of the names that target_parse() knows */
};

enum { TARGET_HOST };

enum isa isa_of_host(void);
bool isa_parse(const char *name, enum isa *isa, struct error *err);

/* Lowers `*isa` to what this machine runs too. Refuses one of another architecture. */
bool isa_limit_to_host(enum isa *isa, struct error *err);

/* The target for an LLVM CPU name; NULL, "host" and "native" mean this machine's. Refuses a name
 * whose instructions go beyond `usable`. */
bool target_parse(const char *cpu, enum isa usable, struct target *target, struct error *err);

/* The target for a GPU of that compute capability, or of a name such as "sm_86". */
bool target_of_gpu(int capability, struct target *target, struct error *err);
bool target_parse_gpu(const char *name, struct target *target, struct error *err);

static inline enum backend_kind target_backend(struct target target)
{
    return isas[target.isa].backend;
}

bool target_is_valid(struct target target);
const char *target_cpu_name(struct target target);

/* Whether this processor is known to write a large output sooner past its caches. */
bool host_streams_quickly(void);

/* The processor's model (CPUID's signature, or MIDR), which decides what "host" is tuned for. */
uint32_t host_signature(void);
