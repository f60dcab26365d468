#include "ops/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Sets of dtypes, one bit each. */
enum {
    MASK = 1 << DTYPE_MASK,
    INTEGERS = (1 << DTYPE_FLOAT16) - (1 << DTYPE_BOOL),
    NATIVE_FLOATS = 1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT64,
    FLOATS = NATIVE_FLOATS | 1 << DTYPE_FLOAT16 | 1 << DTYPE_BFLOAT16,
    VALUES = INTEGERS | FLOATS,
};

/* All arguments of a node have one dtype. */
static const struct node_type {
    const char *name;
    int n_args;
    int arg_dtypes;
    int result_dtypes;
    int n_details;
} node_types[N_NODE_OPS] = {
    [NODE_LOAD] = { "load", 0, 0, VALUES, MAX_OPERANDS },
    [NODE_SCALAR] = { "scalar", 0, 0, VALUES, MAX_SCALARS },
    [NODE_TRUTH] = { "truth", 1, INTEGERS, MASK, 1 },
    [NODE_NOT] = { "not", 1, MASK, MASK, 1 },
    [NODE_CAST] = { "cast", 1, MASK, VALUES, 1 },
    [NODE_ORDINAL] = { "ordinal", 1, FLOATS, INTEGERS, 1 },
    [NODE_BETWEEN] = { "between", 3, INTEGERS, MASK, 1 },
    [NODE_COMPARE] = { "compare", 2, NATIVE_FLOATS, MASK, REL_ALL + 1 },
};

uint64_t key_hash(const struct kernel_key *key)
{
    return XXH3_64bits(key, key_size(key));
}

static bool dtype_in(int dtype, int set)
{
    return dtype < N_DTYPES && (set >> dtype & 1);
}

static bool node_is_valid(const struct kernel_key *key, int index)
{
    const struct key_node *node = &key->nodes[index];
    if (node->op >= N_NODE_OPS)
        return false;
    const struct node_type *type = &node_types[node->op];
    if (!dtype_in(node->dtype, type->result_dtypes) || node->detail >= type->n_details)
        return false;

    for (int i = 0; i < MAX_NODE_ARGS; i++) {
        if (i >= type->n_args) {
            if (node->args[i] != 0)
                return false;
        } else if (node->args[i] >= index ||
                   !dtype_in(key->nodes[node->args[i]].dtype, type->arg_dtypes) ||
                   key->nodes[node->args[i]].dtype != key->nodes[node->args[0]].dtype) {
            return false;
        }
    }

    if (node->op == NODE_LOAD)
        return node->detail > 0 && node->detail < key->n_operands &&
               key->operands[node->detail].dtype == node->dtype;
    if (node->op == NODE_ORDINAL)
        return node->dtype == dtype_integer(dtype_size(key->nodes[node->args[0]].dtype), true);
    return true;
}

static bool operands_are_valid(const struct kernel_key *key)
{
    if (key->n_operands < 1 || key->n_operands > MAX_OPERANDS)
        return false;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        struct key_operand operand = key->operands[i];
        if (i < key->n_operands ? operand.dtype >= N_DTYPES || operand.layout >= N_LAYOUTS
                                : operand.dtype || operand.layout)
            return false;
    }
    return key->operands[0].layout != LAYOUT_BROADCAST;
}

static bool sink_is_valid(const struct kernel_key *key)
{
    if (key->mask >= key->n_nodes || key->value >= key->n_nodes)
        return false;
    int out = key->operands[0].dtype;
    bool has_mask = key->nodes[key->mask].dtype == DTYPE_MASK;
    bool has_value = out != DTYPE_MASK && key->nodes[key->value].dtype == out;
    switch (key->sink) {
    case SINK_STORE:
        return has_value && key->mask == 0;
    case SINK_BITS:
        return has_mask && key->value == 0 && out == DTYPE_MASK;
    case SINK_SCATTER:
        return has_mask && has_value;
    default:
        return false;
    }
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
    if (!target_is_valid(key->target) || key->has_rows > 1 || key->n_cols > MAX_BAKED_COLS)
        return fail(err, ERR_ARGUMENT, "the kernel key's target or shape is invalid");
    if (!operands_are_valid(key))
        return fail(err, ERR_ARGUMENT, "the kernel key's operands are invalid");
    for (int i = 0; i < key->n_nodes; i++)
        if (!node_is_valid(key, i))
            return fail(err, ERR_ARGUMENT, "node %d of the kernel key is invalid", i);
    if (!sink_is_valid(key))
        return fail(err, ERR_ARGUMENT, "the kernel key's sink is invalid");
    return true;
}

static void describe_operand(const struct kernel_key *key, int index, struct text *text)
{
    static const char *const layouts[N_LAYOUTS] = { "", ":broadcast", ":strided" };
    struct key_operand operand = key->operands[index];
    if (index)
        text_printf(text, "in%d", index);
    else
        text_add(text, "out");
    text_printf(text, ":%s%s", operand.dtype == DTYPE_MASK ? "bits" : dtypes[operand.dtype].name,
                layouts[operand.layout]);
}

/* A node that is used twice is spelt twice, which could double the text at every level. */
enum { MAX_DESCRIPTION_BYTES = 2000 };

static void describe_node(const struct kernel_key *key, int index, struct text *text)
{
    static const char *const relations[REL_ALL + 1] = {
        "never",     "eq",  "gt",     "ge",     "lt",     "le",     "lt_or_gt", "ordered",
        "unordered", "ueq", "not_le", "not_lt", "not_ge", "not_gt", "ne",       "always",
    };
    const struct key_node *node = &key->nodes[index];
    if (text->size > MAX_DESCRIPTION_BYTES || text->failed) {
        text_add(text, "...");
    } else if (node->op == NODE_LOAD) {
        describe_operand(key, node->detail, text);
    } else if (node->op == NODE_SCALAR) {
        text_printf(text, "s%d", node->detail);
    } else {
        text_add(text, node->op == NODE_COMPARE ? relations[node->detail]
                       : node->op == NODE_CAST  ? dtypes[node->dtype].name
                                                : node_types[node->op].name);
        for (int i = 0; i < node_types[node->op].n_args; i++) {
            text_add(text, i ? ", " : "(");
            describe_node(key, node->args[i], text);
        }
        text_add(text, ")");
    }
}

void key_describe(const struct kernel_key *key, struct text *text)
{
    describe_operand(key, 0, text);
    text_add(text, " = ");
    if (key->sink == SINK_SCATTER) {
        text_add(text, "scatter(");
        describe_node(key, key->value, text);
        text_add(text, ", ");
        describe_node(key, key->mask, text);
        text_add(text, ")");
    } else {
        describe_node(key, key->sink == SINK_STORE ? key->value : key->mask, text);
    }
    if (key->has_rows)
        text_add(text, ", in rows");
    if (key->n_cols)
        text_printf(text, key->has_rows ? " of %u" : ", %u elements", key->n_cols);
}
