/* What nodes compute from their arguments, for any number of lanes. Every back end uses this code,
 * so that all give the same bits. One thread. */
#pragma once

#include "codegen/ir/ir.h"

/* For any node but those that read the launch, which are the back end's: NODE_LOAD, NODE_SCALAR,
 * NODE_INDEX, NODE_TRUE, NODE_MEMBER and the folds. NODE_BETWEEN has the two functions below. */
struct ir_value element_compute(struct ir *ir, const struct node *node,
                                const struct ir_value *args);

/* An element as a set holds it: unsigned, and with -0 made 0, so that equal floats have equal bits.
 */
struct ir_value element_member_bits(struct ir *ir, struct ir_value x);

/* Whether such bits are one of `n` numbers. */
struct ir_value element_is_among(struct ir *ir, struct ir_value x, const struct ir_value *members,
                                 int n);

/* The opcode of NODE_AND, NODE_OR or NODE_XOR. */
LLVMOpcode element_logic_opcode(const struct node *node);

/* The bounds of a NODE_BETWEEN, in the form that is quickest to test. Prepare it once, outside any
 * loop. */
struct element_range {
    struct ir_value kept_bits, shift, end;
};

struct element_range element_prepare_range(struct ir *ir, struct ir_value low,
                                           struct ir_value high);
struct ir_value element_between(struct ir *ir, struct ir_value x,
                                const struct element_range *range);
