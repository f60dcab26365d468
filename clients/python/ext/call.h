/* One call of an operation: its operands, and the result that they make. */
#pragma once

#include "operand.h"

enum { MAX_INPUTS = 16 };

enum { BRIEF_ELEMS = 4096 };

struct call {
    opkiln_request request; /* points at the rest */
    int64_t count;
    opkiln_value values[MAX_INPUTS];
    struct operand inputs[MAX_INPUTS];
    struct operand out;
};

/* Describes the result. One of an input's shape lies in memory in that input's order, as NumPy's
 * would. The first extent of a compress is -1. */
bool call_infer(const struct call *call, struct operand *result);

/* The same, from a plan of the call. */
void call_infer_from(const struct call *call, const opkiln_plan *plan, struct operand *result);

static inline bool is_compressed(const struct operand *result)
{
    return result->tensor.rank > 0 && result->shape[0] < 0;
}

/* Makes the call's output: a new array, which it returns. */
PyObject *call_allocate(struct call *call, const struct operand *result);

/* Whether it ends too soon for other threads to gain by the GIL. */
bool call_is_brief(const struct call *call);
