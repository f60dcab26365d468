#include "kernel/node.h"

#include "kernel/abi.h"

/* Groups of dtypes, one bit each. */
enum {
    MASK = 1 << DTYPE_MASK,
    INTEGERS = (1 << DTYPE_FLOAT16) - (1 << DTYPE_BOOL),
    NATIVE_FLOATS = 1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT64,
    FLOATS = NATIVE_FLOATS | 1 << DTYPE_FLOAT16 | 1 << DTYPE_BFLOAT16,
    VALUES = INTEGERS | FLOATS,
    NUMBERS = VALUES & ~(1 << DTYPE_BOOL),
    MULTIBYTE = NUMBERS & ~(1 << DTYPE_INT8 | 1 << DTYPE_UINT8),
    KEYS = 1 << DTYPE_INT32 | 1 << DTYPE_INT64,
    WORDS = 1 << DTYPE_INT64 | 1 << DTYPE_FLOAT64,
};

/* All arguments of a node have one dtype, but for the mask of a choice or a fold. */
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
    [NODE_CAST] = { 1, MASK | NUMBERS, VALUES, 2, 1 },
    [NODE_ORDINAL] = { 1, FLOATS, INTEGERS, 1, 1 },
    [NODE_MAGNITUDE] = { 1, FLOATS, INTEGERS, 1, 1 },
    [NODE_WITHIN] = { 3, INTEGERS, MASK, 1, 1 },
    [NODE_COMPARE] = { 2, INTEGERS | NATIVE_FLOATS, MASK, REL_ALL + 1, 1 },
    [NODE_MEMBER] = { 1, VALUES, MASK, MAX_SETS, N_SET_METHODS },
    [NODE_CHOOSE] = { 3, VALUES, VALUES, 1, 1 },
    [NODE_BETWEEN] = { 3, INTEGERS, MASK, 1, 1 },
    [NODE_UNARY] = { 1, NUMBERS, NUMBERS, N_FUNCTIONS, 1 },
    [NODE_BINARY] = { 2, NUMBERS, NUMBERS, N_FUNCTIONS, 1 },
    [NODE_BITCAST] = { 1, VALUES, VALUES, 1, 1 },
    [NODE_TRUE] = { 0, 0, MASK, 1, 1 },
    [NODE_FOLD] = { 2, MASK | KEYS | NATIVE_FLOATS, WORDS, N_FOLDS, 1 },
    [NODE_SWAP] = { 1, MULTIBYTE, MULTIBYTE, 1, 1 },
};

int node_n_args(const struct node *node)
{
    return node_types[node->op].n_args;
}

static bool dtype_in(int dtype, int group)
{
    return dtype < N_DTYPES && (group >> dtype & 1);
}

static bool args_are_valid(const struct node *nodes, int index)
{
    const struct node *node = &nodes[index];
    const struct node_type *type = &node_types[node->op];
    for (int i = 0; i < MAX_NODE_ARGS; i++) {
        if (i < type->n_args ? node->args[i] >= index : node->args[i] != 0)
            return false;
        int dtype = nodes[node->args[i]].dtype;
        bool is_mask = node->op == NODE_CHOOSE ? i == 2 : node_is_fold(node) && i == 1;
        int wanted = is_mask ? MASK : type->arg_dtypes & 1 << nodes[node->args[0]].dtype;
        if (i < type->n_args && !dtype_in(dtype, wanted))
            return false;
    }
    return true;
}

bool node_is_valid(const struct node *nodes, int index)
{
    const struct node *node = &nodes[index];
    if (node->op >= N_NODE_OPS)
        return false;
    const struct node_type *type = &node_types[node->op];
    if (!dtype_in(node->dtype, type->result_dtypes) || node->detail >= type->n_details ||
        node->form >= type->n_forms ||
        node->is_high_first > (node->op == NODE_LOAD && node->dtype == DTYPE_MASK) ||
        !args_are_valid(nodes, index))
        return false;

    enum dtype first = nodes[node->args[0]].dtype;
    switch (node->op) {
    case NODE_LOAD:
        return node->dtype != DTYPE_MASK || node->form < LAYOUT_STRIDED;
    case NODE_CAST:
        return first == DTYPE_MASK || dtype_in(node->dtype, NUMBERS);
    case NODE_UNARY:
    case NODE_BINARY:
        return node->dtype == first && functions[node->detail].n_args == type->n_args &&
               function_takes(node->detail, first);
    case NODE_BITCAST:
        return dtype_size(node->dtype) == dtype_size(first);
    case NODE_FOLD:
        return dtype_is_float(node->dtype) == dtype_is_float(first) &&
               (node->detail == FOLD_SUM ||
                dtype_in(first, node->detail == FOLD_PRODUCT ? WORDS : KEYS));
    case NODE_ORDINAL:
    case NODE_MAGNITUDE:
        return node->dtype == dtype_integer(dtype_size(first), true);
    case NODE_MEMBER:
        return node->form != SET_BUCKETS || dtype_size(first) > 1;
    case NODE_CHOOSE:
    case NODE_SWAP:
        return node->dtype == first;
    case NODE_BETWEEN:
        return nodes[node->args[1]].op == NODE_SCALAR && nodes[node->args[2]].op == NODE_SCALAR;
    default:
        return true;
    }
}

bool node_needs(const struct node *nodes, int root, int node)
{
    bool is_needed[MAX_NODES] = { 0 };
    is_needed[root] = true;
    for (int i = root; i > node; i--)
        for (int k = 0; is_needed[i] && k < node_n_args(&nodes[i]); k++)
            is_needed[nodes[i].args[k]] = true;
    return is_needed[node];
}

bool node_is_uniform(const struct node *nodes, int node)
{
    bool varies[MAX_NODES] = { 0 };
    for (int i = 0; i <= node; i++) {
        const struct node *each = &nodes[i];
        varies[i] = each->op == NODE_INDEX || node_is_fold(each) ||
                    (each->op == NODE_LOAD && each->form != LAYOUT_BROADCAST);
        for (int k = 0; k < node_n_args(each); k++)
            varies[i] |= varies[each->args[k]];
    }
    return !varies[node];
}
