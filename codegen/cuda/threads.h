/* How threads share out numbered work, and merge what they have found. One thread. */
#pragma once

#include "codegen/cuda/gpu.h"
#include "codegen/ir/fold.h"

/* The thread's number in the whole grid, and in its warp. */
struct ir_value thread_in_grid(struct ir *ir);
struct ir_value thread_in_warp(struct ir *ir);

/* A loop whose step is known only when it runs. */
struct turns {
    struct ir_loop loop;
    struct ir_variable next;
    struct ir_value index;
};

struct turns turns_begin(struct ir *ir, struct ir_value begin, struct ir_value end,
                         struct ir_value step);
/* From `begin`, in steps of all the grid's threads. */
struct turns turns_over_grid(struct ir *ir, struct ir_value begin, struct ir_value end);
void turns_end(struct ir *ir, struct turns *turns);

struct quotient {
    struct ir_value whole, rest;
};

/* Divides by the `struct divisor` at that byte of the arguments. */
struct quotient divide_by_argument(struct ir *ir, LLVMValueRef args, struct ir_value offset,
                                   struct ir_value n);

/* Merges the wide partials of each group of `n_threads`, a power of two that is the same all over
 * the block. Each `n_merged` threads have been merged already. All get the same result. */
struct partial group_merge(struct ir *ir, enum fold_state kind, struct partial partial,
                           int n_merged, struct ir_value n_threads);

/* The same for a plain int64. */
struct ir_value group_sum(struct ir *ir, struct ir_value n, int n_merged, int n_threads);
