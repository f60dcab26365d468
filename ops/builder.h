/* What operators are written with: adds nodes to a plan's key, and operands to its launch. Private
 * to the planner. */
#pragma once

#include "ops/plan.h"

/* An operator's argument or result. */
struct term {
    enum { TERM_SCALAR, TERM_INPUT, TERM_NODE } kind;
    enum dtype dtype; /* of a tensor; bool for a mask */
    int index;        /* of the request's input, or of the node */
    struct scalar scalar;
};

struct builder {
    const struct request *request;
    struct plan *plan;
    struct shape shape; /* what the operands so far broadcast to */
    int n_scalars;
    int64_t n_wanted; /* of a packed result: how many elements, or -1 for all */
};

void builder_init(struct builder *b, const struct request *request, struct plan *plan);

static inline const struct view *builder_view(const struct builder *b, struct term input)
{
    return &b->request->inputs[input.index].view;
}

static inline struct term mask_term(int node)
{
    return (struct term){ .kind = TERM_NODE, .dtype = DTYPE_BOOL, .index = node };
}

/* Looks the dtypes up in the request's record. */
bool builder_admit(struct builder *b, struct dtype_row row, struct error *err);

/* Broadcasts an input against the operands so far, and makes it a node. */
bool builder_load(struct builder *b, struct term *term, struct error *err);

/* These return the new node. */
int builder_add(struct builder *b, struct key_node node);
int builder_scalar(struct builder *b, enum dtype dtype, uint64_t bits);
int builder_unary(struct builder *b, enum node_op op, enum dtype dtype, int arg);

/* The mask of a loaded term's non-zero elements. */
int builder_mask(struct builder *b, struct term term);
