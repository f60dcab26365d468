/* From a key to explicit vector IR: a loop over the box's rows, and the sink's code for each. One
 * thread. */
#pragma once

#include "codegen/ir/ir.h"

/* Adds the key's entries to the module. The key has passed key_decode(). */
void generate_kernel(struct ir *ir, const struct kernel_key *key, const char *tune_cpu);
