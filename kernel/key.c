#include "kernel/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Sets of dtypes, one bit each. */
enum {
    MASK = 1 << DTYPE_MASK,
    INTEGERS = (1 << DTYPE_FLOAT16) - (1 << DTYPE_BOOL),
    NATIVE_FLOATS = 1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT64,
    FLOATS = NATIVE_FLOATS | 1 << DTYPE_FLOAT16 | 1 << DTYPE_BFLOAT16,
    VALUES = INTEGERS | FLOATS,
    NUMBERS = VALUES & ~(1 << DTYPE_BOOL),
};

/* All arguments of a node have one dtype, but for the mask of a select. */
static const struct node_type {
    int n_args;
    int arg_dtypes;
    int result_dtypes;
    int n_details;
    int n_forms;
} node_types[N_NODE_OPS] = {
    [NODE_LOAD] = { 0, 0, VALUES | MASK, MAX_OPERANDS, N_LAYOUTS },
    [NODE_SCALAR] = { 0, 0, VALUES, MAX_SCALARS, 1 },
    [NODE_INDEX] = { 0, 0, 1 << DTYPE_INT64, 1, 1 },
    [NODE_TRUTH] = { 1, INTEGERS, MASK, 1, 1 },
    [NODE_NOT] = { 1, MASK, MASK, 1, 1 },
    [NODE_AND] = { 2, MASK, MASK, 1, 1 },
    [NODE_OR] = { 2, MASK, MASK, 1, 1 },
    [NODE_XOR] = { 2, MASK, MASK, 1, 1 },
    [NODE_CAST] = { 1, MASK | NUMBERS, VALUES, 1, 1 },
    [NODE_ORDINAL] = { 1, FLOATS, INTEGERS, 1, 1 },
    [NODE_MAGNITUDE] = { 1, FLOATS, INTEGERS, 1, 1 },
    [NODE_WITHIN] = { 3, INTEGERS, MASK, 1, 1 },
    [NODE_COMPARE] = { 2, INTEGERS | NATIVE_FLOATS, MASK, REL_ALL + 1, 1 },
    [NODE_MEMBER] = { 1, VALUES, MASK, MAX_SETS, N_SET_METHODS },
    [NODE_SELECT] = { 3, VALUES, VALUES, 1, 1 },
};

int node_n_args(const struct key_node *node)
{
    return node_types[node->op].n_args;
}

bool key_is_uniform(const struct kernel_key *key, int node)
{
    bool varies[MAX_NODES];
    for (int i = 0; i <= node; i++) {
        const struct key_node *each = &key->nodes[i];
        varies[i] =
            each->op == NODE_INDEX || (each->op == NODE_LOAD && each->form != LAYOUT_BROADCAST);
        for (int k = 0; k < node_n_args(each); k++)
            varies[i] |= varies[each->args[k]];
    }
    return !varies[node];
}

uint64_t key_hash(const struct kernel_key *key)
{
    return XXH3_64bits(key, key_size(key));
}

static bool dtype_in(int dtype, int set)
{
    return dtype < N_DTYPES && (set >> dtype & 1);
}

static bool args_are_valid(const struct kernel_key *key, int index)
{
    const struct key_node *node = &key->nodes[index];
    const struct node_type *type = &node_types[node->op];
    for (int i = 0; i < MAX_NODE_ARGS; i++) {
        if (i < type->n_args ? node->args[i] >= index : node->args[i] != 0)
            return false;
        int dtype = key->nodes[node->args[i]].dtype;
        bool is_condition = node->op == NODE_SELECT && i == 2;
        if (i < type->n_args && (is_condition ? dtype != DTYPE_MASK
                                              : !dtype_in(dtype, type->arg_dtypes) ||
                                                    dtype != key->nodes[node->args[0]].dtype))
            return false;
    }
    return true;
}

/* `n_operands` counts those before the node. */
static bool node_is_valid(const struct kernel_key *key, int index, int n_operands)
{
    const struct key_node *node = &key->nodes[index];
    if (node->op >= N_NODE_OPS)
        return false;
    const struct node_type *type = &node_types[node->op];
    if (!dtype_in(node->dtype, type->result_dtypes) || node->detail >= type->n_details ||
        node->form >= type->n_forms || node->unused || !args_are_valid(key, index))
        return false;

    enum dtype first = key->nodes[node->args[0]].dtype;
    switch (node->op) {
    case NODE_LOAD:
        return node->detail == n_operands &&
               (node->dtype != DTYPE_MASK || node->form < LAYOUT_STRIDED);
    case NODE_CAST:
        return first == DTYPE_MASK ||
               dtype_in(node->dtype, dtype_is_float(first) ? FLOATS : NUMBERS);
    case NODE_ORDINAL:
    case NODE_MAGNITUDE:
        return node->dtype == dtype_integer(dtype_size(first), true);
    case NODE_MEMBER:
        return node->form != SET_BUCKETS || dtype_size(first) > 1;
    case NODE_SELECT:
        return node->dtype == first;
    default:
        return true;
    }
}

static bool sink_is_valid(const struct kernel_key *key)
{
    if (key->sink >= N_SINKS || key->mask >= key->n_nodes || key->value >= key->n_nodes ||
        key->keeps_mask > sink_has_stream(key->sink))
        return false;
    bool needs_value = key->sink != SINK_BITS && key->sink != SINK_COUNT;
    return (key->sink == SINK_STORE ? key->mask == 0 : key->nodes[key->mask].dtype == DTYPE_MASK) &&
           (needs_value ? key->nodes[key->value].dtype != DTYPE_MASK : key->value == 0) &&
           (key->out_layout == LAYOUT_CONTIGUOUS ||
            (key->out_layout == LAYOUT_STRIDED && sink_is_elementwise(key->sink)));
}

bool key_decode(struct kernel_key *key, const void *bytes, size_t size, struct error *err)
{
    if (size > sizeof *key)
        return fail(err, ERR_ARGUMENT, "a kernel key has at most %zu bytes, not %zu", sizeof *key,
                    size);
    memset(key, 0, sizeof *key);
    memcpy(key, bytes, size);
    if (key_size(key) != size)
        return fail(err, ERR_ARGUMENT, "a kernel key of %d nodes has %zu bytes, not %zu",
                    key->n_nodes, key_size(key), size);
    if (!target_is_valid(key->target) || key->has_rows > 1 || key->n_cols > MAX_BAKED_COLS ||
        key->unused[0] || key->unused[1] || key->unused[2])
        return fail(err, ERR_ARGUMENT, "the kernel key's target or shape is invalid");
    for (int i = 0, n_operands = 1; i < key->n_nodes; n_operands += key->nodes[i++].op == NODE_LOAD)
        if (!node_is_valid(key, i, n_operands))
            return fail(err, ERR_ARGUMENT, "node %d of the kernel key is invalid", i);
    if (!sink_is_valid(key))
        return fail(err, ERR_ARGUMENT, "the kernel key's sink is invalid");
    return true;
}
