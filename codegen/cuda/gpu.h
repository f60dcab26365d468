/* All that the generator uses of a GPU. The tests lower these few things for the host instead, and
 * so run the same kernels without one. One thread.
 *
 * Addresses, and the numbers of threads and blocks, are int64. */
#pragma once

#include "codegen/ir/ir.h"
#include "kernel/grid.h"

/* Starts an entry that takes `n_bytes` of arguments by value, and returns their record. */
LLVMValueRef gpu_begin_entry(struct ir *ir, enum grid_entry entry, size_t n_bytes);
void gpu_end_entry(struct ir *ir);

/* The word of the arguments at that byte. */
struct ir_value gpu_argument(struct ir *ir, LLVMValueRef args, size_t offset);
struct ir_value gpu_argument_at(struct ir *ir, LLVMValueRef args, struct ir_value offset);

struct ir_value gpu_thread(struct ir *ir); /* in its block */
struct ir_value gpu_block(struct ir *ir);
struct ir_value gpu_n_blocks(struct ir *ir);

/* A GPU faults unless the address is a multiple of `alignment`. */
struct ir_value gpu_load(struct ir *ir, struct ir_value address, enum dtype dtype, int lanes,
                         int alignment);
void gpu_store(struct ir *ir, struct ir_value address, struct ir_value value, int alignment);

/* Atomically stores a word where there is 0. Returns what was there. */
struct ir_value gpu_claim(struct ir *ir, struct ir_value address, struct ir_value word);

/* Every thread of a warp must reach these two together. A ballot is a uint32 with each thread's
 * truth value. A shuffle gets the word of the thread whose number differs in the bits `distance`.
 */
struct ir_value gpu_ballot(struct ir *ir, struct ir_value truth);
struct ir_value gpu_shuffle(struct ir *ir, struct ir_value word, struct ir_value distance);

/* A shuffle across a block, every thread of which must reach it. */
struct ir_value gpu_exchange(struct ir *ir, struct ir_value word, struct ir_value distance);
