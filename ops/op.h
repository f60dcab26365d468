/* The table of operators that we can run. A record names its row by `kernel_name`. Any thread. */
#pragma once

#include "base/error.h"

struct builder;
struct term;

struct op {
    const char *kernel_name;
    /* A letter for each input: `t` a tensor, `s` a scalar, `a` either. */
    const char *inputs;
    /* Admits the arguments, and adds what computes `result` from them to the plan. */
    bool (*lower)(struct builder *b, const struct op *op, struct term *args, struct term *result,
                  struct error *err);
    /* Of a comparison: the outcomes for which it holds, and its name as a CompareScalar mode. */
    int relation;
    const char *mode;
};

/* NULL if there is none. */
const struct op *op_find(const char *kernel_name);
