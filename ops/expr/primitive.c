#include "ops/expr/primitive.h"

#include "ops/plan/lower.h"

#define X1_X2 { "x1", "x2" }

/* clang-format off */
static const struct op ops[] = {
    { "Equal",        "equal",         "aa", X1_X2, lower_comparison, REL_EQ,            "==", .mode = "EQ" },
    { "NotEqual",     "not_equal",     "aa", X1_X2, lower_comparison, REL_ALL & ~REL_EQ, "!=", .mode = "NE" },
    { "Greater",      "greater",       "aa", X1_X2, lower_comparison, REL_GT,            ">",  .mode = "GT" },
    { "GreaterEqual", "greater_equal", "aa", X1_X2, lower_comparison, REL_GT | REL_EQ,   ">=", .mode = "GE" },
    { "Less",         "less",          "aa", X1_X2, lower_comparison, REL_LT,            "<",  .mode = "LT" },
    { "LessEqual",    "less_equal",    "aa", X1_X2, lower_comparison, REL_LT | REL_EQ,   "<=", .mode = "LE" },

    { NULL, NULL, "aa", X1_X2,   lower_logic,    NODE_AND, "&", BINDS_AND },
    { NULL, NULL, "aa", X1_X2,   lower_logic,    NODE_OR,  "|", BINDS_OR },
    { NULL, NULL, "aa", X1_X2,   lower_logic,    NODE_XOR, "^", BINDS_XOR },
    { NULL, NULL, "a",  { "x" }, lower_logic,    NODE_NOT, "~", BINDS_UNARY },
    { NULL, NULL, "s",  { "what - negates" }, lower_negation, 0, "-", BINDS_UNARY },

    { "LogicalAnd", "logical_and", "aa", X1_X2,   lower_logic, NODE_AND },
    { "LogicalOr",  "logical_or",  "aa", X1_X2,   lower_logic, NODE_OR },
    { "LogicalXor", "logical_xor", "aa", X1_X2,   lower_logic, NODE_XOR },
    { "LogicalNot", "logical_not", "a",  { "x" }, lower_logic, NODE_NOT },
    { "IsNan",      "isnan",       "a",  { "x" }, lower_class, CLASS_NAN },
    { "IsInf",      "isinf",       "a",  { "x" }, lower_class, CLASS_INFINITE },
    { "IsFinite",   "isfinite",    "a",  { "x" }, lower_class, CLASS_FINITE },
    { "IsIn", "isin", "am", { "elements", "test_elements", "assume_unique", "invert" }, lower_isin },

    { "Select",        "where",          "aaa", { "condition", "x1", "x2" }, lower_where },
    { "MaskedFill",    "masked_fill",    "taa", { "x", "mask", "value" },    lower_masked_fill },
    { "MaskedScatter", "masked_scatter", "ttn", { "x", "mask", "source" },   lower_masked_scatter },
    { "MaskedSelect",  "masked_select",  "tt",  { "x", "mask" },             lower_masked_select },
    { "NonZero",       "nonzero",        "t",   { "x" },                     lower_nonzero },
    { "Count",         "count",          "t",   { "x" },                     lower_reduction, REDUCE_COUNT },
    { "Any",           "any",            "t",   { "x" },                     lower_reduction, REDUCE_ANY },
    { "All",           "all",            "t",   { "x" },                     lower_reduction, REDUCE_ALL },

    { "PackBits",      "packbits",   "t",  { "mask" },                    lower_packbits },
    { "UnpackBits",    "unpackbits", "n",  { "bits", "count", "invert" }, lower_unpackbits },
    { "CompareScalar", NULL,         "ts", { "src", "scalar", "count" },  lower_compare_scalar },
    { "TransData",     NULL,         "t",  { "src" },                     lower_trans_data },
};
/* clang-format on */

const struct op *op_find(const char *name)
{
    for (int i = 0; i < COUNT_OF(ops); i++)
        if (ops[i].name && op_name_matches(ops[i].name, name))
            return &ops[i];
    return NULL;
}

const struct op *op_find_function(const char *name, struct error *err)
{
    for (int i = 0; i < COUNT_OF(ops); i++)
        if (ops[i].function && ops[i].function[0] == name[0] && strcmp(ops[i].function, name) == 0)
            return &ops[i];
    const struct op *op = op_find(name);
    if (op && op->function)
        return op;
    error_set(err, ERR_OPERATOR, "unknown function '%s'; the functions are ", name);
    for (int i = 0, n_listed = 0; i < COUNT_OF(ops); i++)
        if (ops[i].function)
            error_append_item(err, n_listed++, ops[i].function);
    return NULL;
}

/* The rows with symbols come first. */
const struct op *op_find_symbol(const char *symbol, enum binding binding)
{
    for (const struct op *op = ops; op->symbol; op++)
        if (op->binding == binding && op->symbol[0] == symbol[0] && op->symbol[1] == symbol[1])
            return op;
    return NULL;
}

const struct op *op_find_mode(const char *mode)
{
    for (const struct op *op = ops; op->mode; op++)
        if (strcmp(op->mode, mode) == 0)
            return op;
    return NULL;
}

int op_n_args(const struct op *op)
{
    int n = 0;
    while (n < MAX_OP_ARGS && op->arg_names[n])
        n++;
    return n;
}

void op_append_signature(const struct op *op, struct error *err)
{
    error_append(err, "%s(", op->function);
    for (int i = 0; i < op_n_args(op); i++)
        error_append(err, "%s%s%s", i ? ", " : "", op->arg_names[i],
                     (size_t)i < strlen(op->inputs) ? "" : "=");
    error_append(err, ")");
}
