/* Sets on a GPU: a short list in the arguments, or a hash table that the GPU fills itself, so that
 * members in its memory never come to the host. One thread. */
#pragma once

#include "codegen/cuda/frame.h"

/* The mask of a NODE_MEMBER. */
struct ir_value member_search(const struct frame *frame, const struct node *node,
                              struct ir_value x);

/* Writes the entry that fills that node's table. */
void member_write_inserter(struct ir *ir, const struct kernel_key *key, const struct node *node);
