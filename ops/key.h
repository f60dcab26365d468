/* The kernel key: everything that the generator needs to know, as one plain value. Any thread.
 *
 * A kernel is a small expression that ends in one sink. The key holds no operator name and no
 * scalar's value, so requests that compute the same thing share a kernel. Unused bytes are zero,
 * and the first key_size() bytes are its identity in memory, on the wire and on disk. */
#pragma once

#include "base/dtype.h"
#include "base/text.h"
#include "ops/abi.h"
#include "ops/target.h"

enum { MAX_NODES = 8, MAX_NODE_ARGS = 3 };

/* The most columns that a key bakes in. Longer rows are cut into chunks, and gain nothing. */
enum { MAX_BAKED_COLS = 1 << 16 };

/* A comparison is the set of outcomes for which it holds. The bits are LLVM's `fcmp` predicates. */
enum relation { REL_EQ = 1, REL_GT = 2, REL_LT = 4, REL_UNORDERED = 8, REL_ALL = 15 };

/* In place of a node's dtype: one truth value per element. */
#define DTYPE_MASK DTYPE_NONE

enum node_op {
    NODE_LOAD,    /* operand number `detail` */
    NODE_SCALAR,  /* scalar argument number `detail` */
    NODE_TRUTH,   /* the mask of an integer's non-zero elements */
    NODE_NOT,     /* of a mask */
    NODE_CAST,    /* a mask as 0 and 1 of any dtype */
    NODE_ORDINAL, /* a float's bits as a signed integer that sorts as the float does */
    NODE_BETWEEN, /* integers: args[1] <= args[0] <= args[2] */
    NODE_COMPARE, /* floats: args[0] stands in the relation `detail` to args[1] */
    N_NODE_OPS
};

struct key_node {
    uint8_t op;
    uint8_t dtype;
    uint8_t detail;
    uint8_t args[MAX_NODE_ARGS]; /* earlier nodes */
};

/* How an operand moves along a row. */
enum layout { LAYOUT_CONTIGUOUS, LAYOUT_BROADCAST, LAYOUT_STRIDED, N_LAYOUTS };

struct key_operand {
    uint8_t dtype; /* DTYPE_MASK for packed bits */
    uint8_t layout;
};

enum sink {
    SINK_STORE,   /* out = value */
    SINK_BITS,    /* out = mask, packed */
    SINK_SCATTER, /* out = mask ? the stream's next element : value */
    N_SINKS
};

struct kernel_key {
    uint32_t n_cols; /* baked, or 0 for any */
    struct target target;
    uint8_t has_rows; /* 0 when all axes merged into one */
    uint8_t sink;
    uint8_t mask;  /* node */
    uint8_t value; /* node */
    uint8_t n_operands;
    uint8_t n_nodes;
    struct key_operand operands[MAX_OPERANDS]; /* the output, then the inputs */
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
    return sink == SINK_SCATTER;
}

uint64_t key_hash(const struct kernel_key *key);

/* Reads a key from another process, refusing any that the generator could not compile safely. */
bool key_decode(struct kernel_key *key, const void *bytes, size_t size, struct error *err);

/* One line for people, such as `out:bool = bool(in1:float32 >= s0)`. */
void key_describe(const struct kernel_key *key, struct text *text);
