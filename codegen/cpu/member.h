/* Whether elements are in a set (`struct set_table` in kernel/abi.h). One thread. */
#pragma once

#include "codegen/cpu/frame.h"

/* Whether a node looks elements up in a set, where a short list is only compared with them. */
static inline bool is_search(const struct node *node)
{
    return node->op == NODE_MEMBER && node->form >= SET_BUCKETS;
}

/* Loads what a NODE_MEMBER needs of its set. The caller frees it. */
struct set_args *load_set(const struct frame *frame, const struct node *node);
struct ir_value test_member(struct ir *ir, const struct set_args *set, struct ir_value x);
