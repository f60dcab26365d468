/* The table of primitives: the operations that have C behind them. An expression names one by a
 * function or a symbol, and a record by its `kernel_name`. Any thread. */
#pragma once

#include "base/scalar.h"

enum { MAX_PRIMITIVE_ARGS = 12 };

/* From the loosest. */
enum binding { BINDS_COMPARISON, BINDS_OR, BINDS_XOR, BINDS_AND, BINDS_UNARY };

/* The planner's function that turns a primitive into nodes (ops/plan/lower.c). Where several
 * primitives share one, the comment says what their `variant` is. */
enum lowering {
    LOWER_COMPARISON, /* the `enum relation`s for which it holds */
    LOWER_LOGIC,      /* an `enum node_op` */
    LOWER_CLASS,      /* an `enum float_class` */
    LOWER_REDUCTION,  /* an `enum reduction` */
    LOWER_NEGATION,
    LOWER_ISIN,
    LOWER_WHERE,
    LOWER_MASKED_FILL,
    LOWER_MASKED_SCATTER,
    LOWER_MASKED_SELECT,
    LOWER_NONZERO,
    LOWER_PACKBITS,
    LOWER_UNPACKBITS,
    LOWER_COMPARE_SCALAR,
    LOWER_TRANS_DATA,
    N_LOWERINGS
};

enum float_class { CLASS_NAN, CLASS_INFINITE, CLASS_FINITE };

struct primitive {
    const char *name;     /* its built-in record's; NULL for what only expressions have */
    const char *function; /* in expressions; NULL for what is not a function there */
    /* A letter for each input: `t` a tensor, `s` a scalar, `a` either, `n` a tensor that is an
     * input of the request, and `m` members: that, a scalar, a list or a prepared set. */
    const char *inputs;
    const char *arg_names[MAX_PRIMITIVE_ARGS]; /* the inputs, then the options */
    enum lowering lowering;
    int variant;
    const char *symbol;
    enum binding binding;
    const char *mode; /* a comparison's name in CompareScalar */
};

/* Whether `spelling` is an operator's name, as written or in snake case. */
bool op_name_matches(const char *op_name, const char *spelling);

/* These are NULL where there is none. The first takes the name of a built-in record. */
const struct primitive *primitive_find(const char *name);
const struct primitive *primitive_find_function(const char *name, struct error *err);
const struct primitive *primitive_find_symbol(const char *symbol, enum binding binding);
const struct primitive *primitive_find_mode(const char *mode);

/* Inputs and options. */
int primitive_n_args(const struct primitive *primitive);

/* Members, a scatter's source and packed bits are not read element by element. */
static inline bool primitive_reads_whole(const struct primitive *primitive, int input)
{
    return primitive->inputs[input] == 'n' || primitive->inputs[input] == 'm';
}

/* Whether an input may be a tensor that is broadcast with the others. */
static inline bool primitive_broadcasts(const struct primitive *primitive, int input)
{
    return primitive->inputs[input] == 't' || primitive->inputs[input] == 'a';
}

/* "isin(elements, test_elements, assume_unique=, invert=)" */
void primitive_append_usage(const struct primitive *primitive, struct error *err);
