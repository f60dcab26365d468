/* The table of operations: what records name by `kernel_name`, and expressions by a function or a
 * symbol. Any thread. */
#pragma once

#include "base/scalar.h"

struct builder;
struct term;

enum { MAX_OP_ARGS = 4 };

/* From the loosest. */
enum binding { BINDS_COMPARISON, BINDS_OR, BINDS_XOR, BINDS_AND, BINDS_UNARY };

struct op {
    const char *name;     /* its built-in record's; NULL for what only expressions have */
    const char *function; /* in expressions; NULL for what is not a function there */
    /* A letter for each input: `t` a tensor, `s` a scalar, `a` either, `n` a tensor that is an
     * input of the request, and `m` members: that, a scalar, a list or a prepared set. */
    const char *inputs;
    const char
        *arg_names[MAX_OP_ARGS]; /* the inputs, then attributes, which are optional scalars */
    /* Admits the arguments, and adds what computes `result` from them to the plan. */
    bool (*lower)(struct builder *b, const struct op *op, struct term *args, struct term *result,
                  struct error *err);
    int variant; /* tells apart the rows that share `lower` */
    const char *symbol;
    enum binding binding;
    const char *mode; /* a comparison's name in CompareScalar */
};

/* By its record's name, as written or in snake case. These are NULL where there is none. */
const struct op *op_find(const char *name);
const struct op *op_find_function(const char *name, struct error *err);
const struct op *op_find_symbol(const char *symbol, enum binding binding);
const struct op *op_find_mode(const char *mode);

/* Inputs and attributes. */
int op_n_args(const struct op *op);
/* "isin(elements, test_elements, assume_unique=, invert=)" */
void op_append_signature(const struct op *op, struct error *err);
