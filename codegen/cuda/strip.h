/* A thread's strip: where it lies in each operand, and the nodes that have been computed for it.
 * Those are valid only on the path that computed them, so each arm of a branch works on a copy. One
 * thread. */
#pragma once

#include "codegen/cuda/access.h"

struct strip {
    const struct frame *frame;
    struct extent extent;
    struct ir_value index;                 /* of its first element, along the inner axes */
    struct ir_value offsets[MAX_OPERANDS]; /* in bytes, or in bits for packed ones */
    struct ir_value values[MAX_NODES];
};

/* One element, at the start of every operand. */
void strip_init(struct strip *strip, const struct frame *frame);

/* These move a strip that has no values yet: to one of the strips along the inner axes, and to one
 * of the places along the outer axes. */
void strip_seek(struct strip *strip, struct ir_value number, int lanes);
void strip_seek_outer(struct strip *strip, struct ir_value number);

/* Loads, all at once, what these nodes need and it does not have yet. Calling it is optional. */
void strip_load(struct strip *strip, const int *nodes, int n_nodes);

struct ir_value strip_node(struct strip *strip, int node);

/* A mask, with false in the lanes that are not valid. */
struct ir_value strip_mask(struct strip *strip, int node);

/* The address at which an operand starts. */
struct ir_value strip_base(const struct strip *strip, int operand);

void strip_store(const struct strip *strip, int output, struct ir_value value);

/* Computes and stores the outputs that have a value for each result of a fold, or else the others.
 */
void strip_store_outputs(struct strip *strip, bool of_results);
