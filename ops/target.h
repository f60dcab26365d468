/* The CPU that a kernel is compiled for. Any thread.
 *
 * Only the compile worker links LLVM, yet the daemon must name a target to search its cache, and
 * must never run code that this machine lacks the instructions for. So a target is one of a few
 * instruction sets, found with cpuid, and a CPU to tune for. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Each includes those before it. */
enum isa { ISA_SSE2, ISA_SSE4, ISA_AVX2, ISA_AVX512, ISA_AVX512_VBMI2, N_ISAS };

struct isa_info {
    const char *name;
    const char *llvm_cpu;
    const char *llvm_features;
    int vector_bytes;
};

extern const struct isa_info isas[N_ISAS];

struct target {
    uint8_t isa;
    uint8_t cpu; /* TARGET_HOST, or one of the names that target_parse() knows */
};

enum { TARGET_HOST };

enum isa isa_of_host(void);
bool isa_parse(const char *name, enum isa *isa, struct error *err);

/* The target for an LLVM CPU name; NULL, "host" and "native" mean this machine's. Refuses a name
 * whose instructions go beyond `usable`. */
bool target_parse(const char *cpu, enum isa usable, struct target *target, struct error *err);

bool target_is_valid(struct target target);
const char *target_cpu_name(struct target target);

/* The CPUID signature (family, model and stepping), which decides what "host" is tuned for. */
uint32_t host_signature(void);
