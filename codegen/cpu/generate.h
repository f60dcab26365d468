/* The generator: from a key to explicit vector IR. One thread. */
#pragma once

#include "codegen/ir/ir.h"

extern const char *const entry_names[N_ENTRIES];

/* Adds the key's entries to the module. The key has passed key_decode(). */
void generate_kernel(struct ir *ir, const struct kernel_key *key, const char *tune_cpu);
