/* The kernel key: everything that the generator needs to know, as one plain value. Any thread.
 *
 * A kernel is a small expression that ends in one sink. The key holds no operator name and no
 * scalar's value, so requests that compute the same thing share a kernel. Unused bytes are zero,
 * and the first key_size() bytes are its identity in memory, on the wire and on disk. */
#pragma once

#include "base/dtype.h"
#include "base/text.h"
#include "kernel/abi.h"
#include "kernel/target.h"

enum { MAX_NODES = 250, MAX_NODE_ARGS = 3 };

/* The most columns that a key bakes in. Longer rows are cut into chunks, and gain nothing. */
enum { MAX_BAKED_COLS = 1 << 16 };

/* A comparison is the set of outcomes for which it holds. The bits are LLVM's `fcmp` predicates. */
enum relation { REL_EQ = 1, REL_GT = 2, REL_LT = 4, REL_UNORDERED = 8, REL_ALL = 15 };

/* In place of a node's dtype: one truth value per element. */
#define DTYPE_MASK DTYPE_NONE

enum node_op {
    NODE_LOAD,   /* operand number `detail`, in the layout `form`; as a mask, packed bits */
    NODE_SCALAR, /* scalar argument number `detail` */
    NODE_INDEX,  /* the element's place in the launch's order */
    NODE_TRUTH,  /* the mask of an integer's non-zero elements */
    NODE_NOT,    /* these four are of masks */
    NODE_AND,
    NODE_OR,
    NODE_XOR,
    NODE_CAST,      /* a mask to 0 and 1; or a number, as C does, but to a half by way of float32 */
    NODE_ORDINAL,   /* a float's bits as a signed integer that sorts as the float does */
    NODE_MAGNITUDE, /* a float's bits without the sign, as a signed integer */
    NODE_WITHIN,    /* any range of integers, as args[0] + args[1] < args[2], wrapping and signed */
    NODE_COMPARE,   /* args[0] stands in the relation `detail` to args[1]; no halves */
    NODE_MEMBER,    /* of set number `detail`, by the method `form` */
    NODE_SELECT,    /* args[2] ? args[0] : args[1] */
    N_NODE_OPS
};

/* How an operand moves along a row. Packed bits are strided when a row may start inside a byte.
 * Only an input has a step of 2, and the bytes between its elements are read too. */
enum layout { LAYOUT_CONTIGUOUS, LAYOUT_BROADCAST, LAYOUT_STRIDED, LAYOUT_STEP_2, N_LAYOUTS };

/* How a set is searched. Buckets are for elements of two bytes or more. */
enum set_method { SET_LIST_4, SET_LIST_8, SET_BUCKETS, SET_TABLE, N_SET_METHODS };

/* Of a list. */
static inline int set_method_length(enum set_method method)
{
    return 4 << method;
}

struct key_node {
    _Alignas(8) uint8_t op;
    uint8_t dtype;
    uint8_t detail;
    uint8_t form;
    uint8_t args[MAX_NODE_ARGS]; /* earlier nodes */
    uint8_t unused;
};

enum sink {
    SINK_STORE,    /* out = value */
    SINK_BITS,     /* out = mask, packed */
    SINK_SCATTER,  /* out = mask ? the stream's next element : value */
    SINK_COMPRESS, /* where the mask is true, the stream's next element = value */
    SINK_COUNT,    /* of the mask's true elements */
    N_SINKS
};

struct kernel_key {
    uint32_t n_cols; /* baked, or 0 for any */
    struct target target;
    uint8_t has_rows; /* 0 when all axes merged into one */
    uint8_t sink;
    uint8_t mask;       /* node */
    uint8_t value;      /* node */
    uint8_t out_layout; /* of operand 0 */
    uint8_t keeps_mask; /* counting saves the mask as bits, so that writing need not compute it */
    uint8_t unused[3];
    uint8_t n_nodes;
    struct key_node nodes[MAX_NODES];
};

static inline size_t key_size(const struct kernel_key *key)
{
    return offsetof(struct kernel_key, nodes) + key->n_nodes * sizeof(struct key_node);
}

static inline bool key_equal(const struct kernel_key *a, const struct kernel_key *b)
{
    return a->n_nodes == b->n_nodes && memcmp(a, b, key_size(a)) == 0;
}

static inline bool sink_has_stream(enum sink sink)
{
    return sink == SINK_SCATTER || sink == SINK_COMPRESS;
}

/* Whether the sink writes each element to a place of its own, in operand 0. */
static inline bool sink_is_elementwise(enum sink sink)
{
    return sink != SINK_COMPRESS && sink != SINK_COUNT;
}

int node_n_args(const struct key_node *node);

/* The contiguous load that a mask is, under any negations and tests for non-zero; or NULL. */
static inline const struct key_node *key_stored_mask(const struct kernel_key *key, int mask)
{
    const struct key_node *node = &key->nodes[mask];
    while (node->op == NODE_NOT || node->op == NODE_TRUTH)
        node = &key->nodes[node->args[0]];
    return node->op == NODE_LOAD && node->form == LAYOUT_CONTIGUOUS ? node : NULL;
}

/* Whether the sink's mask is stored so, as bytes or packed bits. */
static inline bool key_has_narrow_mask(const struct kernel_key *key)
{
    const struct key_node *stored = key_stored_mask(key, key->mask);
    return stored && dtype_size(stored->dtype) <= 1;
}

/* Whether a node is the same all along a row. */
bool key_is_uniform(const struct kernel_key *key, int node);

uint64_t key_hash(const struct kernel_key *key);

/* Reads a key from another process, refusing any that the generator could not compile safely. */
bool key_decode(struct kernel_key *key, const void *bytes, size_t size, struct error *err);

/* One line for people, such as `out:bool = bool(in1:float32 >= s0)`. */
void key_describe(const struct kernel_key *key, struct text *text);
