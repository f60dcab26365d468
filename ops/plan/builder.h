/* What operations are written with: adds nodes to a plan's key, and operands to its launch. Private
 * to the planner. */
#pragma once

#include "ops/expr/program.h"
#include "ops/plan/plan.h"

enum term_kind {
    TERM_ABSENT, /* an attribute left out */
    TERM_SCALAR,
    TERM_INPUT, /* a tensor of the request, not yet loaded */
    TERM_NODE,
    TERM_SET, /* an input of the request */
    TERM_LIST,
    TERM_SINK, /* a result that nothing else can take */
};

/* An operation's argument or result. */
struct term {
    enum term_kind kind;
    enum dtype dtype; /* of a tensor; bool for a mask */
    int index;        /* of the request's input, or of the node */
    bool is_rank_0;   /* which PyTorch promotes differently */
    union {
        const struct scalar *scalar;
        const struct step *list;
    };
};

struct builder {
    const struct request *request;
    struct plan *plan;
    struct shape shape; /* what the operands so far broadcast to */
    int n_scalars;
    bool is_full;              /* a node, scalar or operand did not fit, and the key is nonsense */
    uint8_t loads[MAX_INPUTS]; /* each input's node plus 1, or 0 */
    int64_t n_wanted;          /* of flat packed bits: how many elements; else -1 */
    /* Of each operand that is packed: the bits in its rows, or -1 until the other operands tell. */
    int64_t row_bits[MAX_OPERANDS];
    bool has_packed_input;
    struct dtype_row promoted; /* of a single operation: the dtypes that it computes in */
    bool has_stated_format;    /* TransData's, for a result with no output */
    int stated_format;
    struct scalar *spare; /* where the current step may keep a scalar that it makes */
};

void builder_init(struct builder *b, const struct request *request, struct plan *plan);

static inline const struct view *builder_view(const struct builder *b, const struct term *input)
{
    return &b->request->inputs[input->index].view;
}

static inline void term_set_node(struct term *term, int node, enum dtype dtype, bool is_rank_0)
{
    term->kind = TERM_NODE;
    term->dtype = dtype;
    term->index = node;
    term->is_rank_0 = is_rank_0;
}

static inline bool term_is_true(const struct term *attr)
{
    return attr->kind == TERM_SCALAR && scalar_is_true(attr->scalar);
}

/* Notes the dtypes that a single operation computes in, and looks them up if its record `promotes`.
 */
bool builder_admit(struct builder *b, enum dtype first, enum dtype second, enum dtype third,
                   enum dtype output, struct error *err);

/* Broadcasts `shape`, that of input number `input`, against the operands so far. */
bool builder_broadcast(struct builder *b, int input, const struct shape *shape, struct error *err);
/* Makes a term a node: broadcasts and loads an input, and gives a scalar its framework's dtype. */
bool builder_load(struct builder *b, struct term *term, struct error *err);

/* These return the new node. */
int builder_add(struct builder *b, struct key_node node);
int builder_operand(struct builder *b, int input, enum dtype dtype);
int builder_scalar(struct builder *b, enum dtype dtype, uint64_t bits);
int builder_constant_mask(struct builder *b, bool value);
int builder_unary(struct builder *b, enum node_op op, enum dtype dtype, int arg);
int builder_binary(struct builder *b, enum node_op op, int left, int right); /* a mask */
int builder_not_if(struct builder *b, bool negate, int mask);
/* The mask of an integer node's values from `low` to `high`, which may be none or all. */
int builder_range(struct builder *b, int node, wide_int low, wide_int high);

/* These take a loaded term. */
/* The mask of its non-zero elements. */
int builder_mask(struct builder *b, const struct term *term);
/* Its values as `dtype`. Those that are of it already keep their bits. */
int builder_cast(struct builder *b, const struct term *term, enum dtype dtype);
/* The same, but that any true byte of a bool becomes 1. */
int builder_number(struct builder *b, const struct term *term, enum dtype dtype);

/* Loads a term that must be bool or uint8, and gives its mask. */
bool builder_load_mask(struct builder *b, struct term *term, int *mask, struct error *err);
