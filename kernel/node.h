/* Nodes: the typed operations on single elements that plans and kernels are made of. Any thread.
 *
 * Nodes stand in an array, and each takes earlier ones as its arguments. */
#pragma once

#include "kernel/function.h"

#include <stddef.h>

enum { MAX_NODES = 250, MAX_NODE_ARGS = 3 };

/* A comparison is the outcomes for which it holds. The bits are LLVM's `fcmp` predicates. */
enum relation { REL_EQ = 1, REL_GT = 2, REL_LT = 4, REL_UNORDERED = 8, REL_ALL = 15 };

/* In place of a node's dtype: one truth value per element. */
#define DTYPE_MASK DTYPE_NONE

/* Keys store these numbers, so a new one goes last. */
enum node_op {
    NODE_LOAD,   /* operand number `detail`, in the layout `form`; as a mask, packed bits */
    NODE_SCALAR, /* scalar argument number `detail` */
    NODE_INDEX,  /* the element's place in the launch's order */
    NODE_TRUTH,  /* the mask of an integer's non-zero elements */
    NODE_NOT,    /* these four are of masks */
    NODE_AND,
    NODE_OR,
    NODE_XOR,
    /* A mask to 0 and 1; or a number, as C does. A float becomes the nearest integer that the dtype
     * has, and NaN becomes 0. A half is reached by way of float32, unless `detail` is 1. */
    NODE_CAST,
    NODE_ORDINAL,   /* a float's bits as a signed integer that sorts as the float does */
    NODE_MAGNITUDE, /* a float's bits without the sign, as a signed integer */
    /* args[0] + args[1] < args[2], wrapping and signed: any range of integers but that of all. */
    NODE_WITHIN,
    NODE_COMPARE, /* args[0] stands in the relation `detail` to args[1]; no halves */
    NODE_MEMBER,  /* of set number `detail`, by the method `form` */
    NODE_CHOOSE,  /* args[2] ? args[0] : args[1] */
    /* args[1] <= args[0] <= args[2], of an integer and two NODE_SCALARs. It costs one instruction
     * more than NODE_WITHIN, and can say every range. */
    NODE_BETWEEN,
    NODE_UNARY, /* these two compute the `enum function` in `detail` */
    NODE_BINARY,
    NODE_BITCAST, /* the same bits, as another dtype of their size */
    NODE_TRUE,    /* the mask of all elements */
    /* The `enum fold` in `detail` of args[0] over the reduced axes, where the mask args[1] is true.
     * A node that is computed from a fold has one value for each result, and can load nothing. */
    NODE_FOLD,
    NODE_SWAP, /* the same bytes, in the opposite order */
    N_NODE_OPS
};

/* A sum takes a mask, int32, int64, float32 or float64. Its int32s must lie within 2^27 of zero. A
 * product takes int64 or float64. A maximum takes int32 or int64, and so does a place: that of the
 * first maximum in row-major order, or -1. The result is int64 or float64. The planner makes every
 * other reduction out of these. */
enum fold { FOLD_SUM, FOLD_PRODUCT, FOLD_MAXIMUM, FOLD_PLACE, N_FOLDS };

/* How an operand moves along a row. Packed bits are strided when a row may start inside a byte.
 * Only an input has a step of 2, and the bytes between its elements are read too. */
enum layout { LAYOUT_CONTIGUOUS, LAYOUT_BROADCAST, LAYOUT_STRIDED, LAYOUT_STEP_2, N_LAYOUTS };

/* How a set is searched. Buckets are for elements of two bytes or more. */
enum set_method { SET_LIST_4, SET_LIST_8, SET_BUCKETS, SET_TABLE, N_SET_METHODS };

/* How many members a list method compares with. */
static inline int set_method_length(enum set_method method)
{
    return 4 << method;
}

struct node {
    _Alignas(8) uint8_t op;
    uint8_t dtype;
    uint8_t detail;
    uint8_t form; /* the back end's choice, and 0 in a plan */
    uint8_t args[MAX_NODE_ARGS];
    uint8_t is_high_first; /* of a load of packed bits: each byte starts with its highest bit */
};

int node_n_args(const struct node *node);

static inline bool node_is_fold(const struct node *node)
{
    return node->op == NODE_FOLD;
}

/* About how many vector instructions a node's function takes; 0 for a node that has none. */
static inline int node_function_cost(const struct node *node)
{
    return node->op == NODE_UNARY || node->op == NODE_BINARY ? functions[node->detail].cost : 0;
}

static inline int nodes_function_cost(const struct node *nodes, int n_nodes)
{
    int cost = 0;
    for (int i = 0; i < n_nodes; i++)
        cost += node_function_cost(&nodes[i]);
    return cost;
}

/* Whether their functions take longer than moving their operands does. */
static inline bool nodes_are_costly(const struct node *nodes, int n_nodes)
{
    enum { COSTLY = 32 };
    return nodes_function_cost(nodes, n_nodes) >= COSTLY;
}

/* Whether node number `index` has the right arguments and dtypes. Those before it must have. */
bool node_is_valid(const struct node *nodes, int index);

/* Whether `root` is `node`, or is computed from it. */
bool node_needs(const struct node *nodes, int root, int node);

/* Whether a node is the same all along a row. */
bool node_is_uniform(const struct node *nodes, int node);

/* The contiguous load that a mask is, under any negations and tests for non-zero; or NULL. */
static inline const struct node *node_stored_mask(const struct node *nodes, int mask)
{
    const struct node *node = &nodes[mask];
    while (node->op == NODE_NOT || node->op == NODE_TRUTH)
        node = &nodes[node->args[0]];
    return node->op == NODE_LOAD && node->form == LAYOUT_CONTIGUOUS ? node : NULL;
}

/* Whether a mask is stored so, as bytes or packed bits. */
static inline bool node_is_narrow_mask(const struct node *nodes, int mask)
{
    const struct node *stored = node_stored_mask(nodes, mask);
    return stored && dtype_size(stored->dtype) <= 1;
}
