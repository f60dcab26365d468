#include "ops/expr/primitive.h"

#include "base/cleanup.h"
#include "kernel/node.h"
#include "kernel/sink.h"

#include <string.h>

#define X1_X2 { "x1", "x2" }

/* clang-format off */
static const struct primitive primitives[] = {
    { "Equal",        "equal",         "aa", X1_X2, LOWER_COMPARISON, REL_EQ,            "==", .mode = "EQ" },
    { "NotEqual",     "not_equal",     "aa", X1_X2, LOWER_COMPARISON, REL_ALL & ~REL_EQ, "!=", .mode = "NE" },
    { "Greater",      "greater",       "aa", X1_X2, LOWER_COMPARISON, REL_GT,            ">",  .mode = "GT" },
    { "GreaterEqual", "greater_equal", "aa", X1_X2, LOWER_COMPARISON, REL_GT | REL_EQ,   ">=", .mode = "GE" },
    { "Less",         "less",          "aa", X1_X2, LOWER_COMPARISON, REL_LT,            "<",  .mode = "LT" },
    { "LessEqual",    "less_equal",    "aa", X1_X2, LOWER_COMPARISON, REL_LT | REL_EQ,   "<=", .mode = "LE" },

    { NULL, NULL, "aa", X1_X2,   LOWER_LOGIC,    NODE_AND, "&", BINDS_AND },
    { NULL, NULL, "aa", X1_X2,   LOWER_LOGIC,    NODE_OR,  "|", BINDS_OR },
    { NULL, NULL, "aa", X1_X2,   LOWER_LOGIC,    NODE_XOR, "^", BINDS_XOR },
    { NULL, NULL, "a",  { "x" }, LOWER_LOGIC,    NODE_NOT, "~", BINDS_UNARY },
    { NULL, NULL, "s",  { "what - negates" }, LOWER_NEGATION, 0, "-", BINDS_UNARY },

    { "LogicalAnd", "logical_and", "aa", X1_X2,   LOWER_LOGIC, NODE_AND },
    { "LogicalOr",  "logical_or",  "aa", X1_X2,   LOWER_LOGIC, NODE_OR },
    { "LogicalXor", "logical_xor", "aa", X1_X2,   LOWER_LOGIC, NODE_XOR },
    { "LogicalNot", "logical_not", "a",  { "x" }, LOWER_LOGIC, NODE_NOT },
    { "IsNan",      "isnan",       "a",  { "x" }, LOWER_CLASS, CLASS_NAN },
    { "IsInf",      "isinf",       "a",  { "x" }, LOWER_CLASS, CLASS_INFINITE },
    { "IsFinite",   "isfinite",    "a",  { "x" }, LOWER_CLASS, CLASS_FINITE },
    { "IsIn", "isin", "am", { "elements", "test_elements", "assume_unique", "invert" }, LOWER_ISIN },

    { "Select",        "where",          "aaa", { "condition", "x1", "x2" }, LOWER_WHERE },
    { "MaskedFill",    "masked_fill",    "taa", { "x", "mask", "value" },    LOWER_MASKED_FILL },
    { "MaskedScatter", "masked_scatter", "ttn", { "x", "mask", "source" },   LOWER_MASKED_SCATTER },
    { "MaskedSelect",  "masked_select",  "tt",  { "x", "mask" },             LOWER_MASKED_SELECT },
    { "NonZero",       "nonzero",        "t",   { "x" },                     LOWER_NONZERO },
    { "Count",         "count",          "t",   { "x" },                     LOWER_REDUCTION, REDUCE_COUNT },
    { "Any",           "any",            "t",   { "x" },                     LOWER_REDUCTION, REDUCE_ANY },
    { "All",           "all",            "t",   { "x" },                     LOWER_REDUCTION, REDUCE_NONE },

    { "PackBits",      "packbits",   "t",  { "mask" },                    LOWER_PACKBITS },
    { "UnpackBits",    "unpackbits", "n",  { "bits", "count", "invert" }, LOWER_UNPACKBITS },
    { "CompareScalar", NULL,         "ts", { "src", "scalar", "count", "cmp_mode", "mask", "mask_low", "mask_high",
                                       "repeat_times", "dst_blk_stride", "src_blk_stride", "dst_rep_stride",
                                       "src_rep_stride" },            LOWER_COMPARE_SCALAR },
    { "TransData",     NULL,         "t",  { "src", "src_format", "dst_format" }, LOWER_TRANS_DATA },
};
/* clang-format on */

bool op_name_matches(const char *op_name, const char *spelling)
{
    if (strcmp(op_name, spelling) == 0)
        return true;
    for (const char *letter = op_name; *letter; letter++) {
        bool is_capital = *letter >= 'A' && *letter <= 'Z';
        if (is_capital && letter != op_name && *spelling == '_')
            spelling++;
        if (*spelling++ != (is_capital ? *letter - 'A' + 'a' : *letter))
            return false;
    }
    return *spelling == '\0';
}

const struct primitive *primitive_find(const char *name)
{
    for (int i = 0; i < COUNT_OF(primitives); i++)
        if (primitives[i].name && op_name_matches(primitives[i].name, name))
            return &primitives[i];
    return NULL;
}

const struct primitive *primitive_find_function(const char *name, struct error *err)
{
    for (int i = 0; i < COUNT_OF(primitives); i++)
        if (primitives[i].function && primitives[i].function[0] == name[0] &&
            strcmp(primitives[i].function, name) == 0)
            return &primitives[i];
    const struct primitive *primitive = primitive_find(name);
    if (primitive && primitive->function)
        return primitive;
    error_set(err, ERR_OPERATOR, "unknown function '%s'; the functions are ", name);
    for (int i = 0, n_listed = 0; i < COUNT_OF(primitives); i++)
        if (primitives[i].function)
            error_append_item(err, n_listed++, primitives[i].function);
    return NULL;
}

/* The entries with symbols come first. */
const struct primitive *primitive_find_symbol(const char *symbol, enum binding binding)
{
    for (const struct primitive *primitive = primitives; primitive->symbol; primitive++)
        if (primitive->binding == binding && primitive->symbol[0] == symbol[0] &&
            primitive->symbol[1] == symbol[1])
            return primitive;
    return NULL;
}

const struct primitive *primitive_find_mode(const char *mode)
{
    for (const struct primitive *primitive = primitives; primitive->mode; primitive++)
        if (strcmp(primitive->mode, mode) == 0)
            return primitive;
    return NULL;
}

int primitive_n_args(const struct primitive *primitive)
{
    int n = 0;
    while (n < MAX_PRIMITIVE_ARGS && primitive->arg_names[n])
        n++;
    return n;
}

void primitive_append_usage(const struct primitive *primitive, struct error *err)
{
    error_append(err, "%s(", primitive->function);
    for (int i = 0; i < primitive_n_args(primitive); i++)
        error_append(err, "%s%s%s", i ? ", " : "", primitive->arg_names[i],
                     (size_t)i < strlen(primitive->inputs) ? "" : "=");
    error_append(err, ")");
}
