/* From a key to an image, or to text for people. One thread.
 *
 * LLVM ends the process on an error that it deems fatal, so this belongs in the worker alone. */
#pragma once

#include "codegen/ir/ir.h"

/* Call once, before the rest. */
void compile_init(void);

/* Both append to their texts. The key has passed key_decode(). */
bool compile_image(const struct kernel_key *key, struct text *image, struct error *err);
bool compile_listing(const struct kernel_key *key, struct text *ir_text, struct text *assembly,
                     struct error *err);

/* Verifies a module, and runs its back end's passes. */
bool compile_optimise(struct ir *ir, struct error *err);

/* The image of a module that has the first `n_entries` entries. */
bool compile_module(struct ir *ir, int n_entries, struct text *image, struct error *err);
