/* Division that rounds down, as Python's divmod() does. One thread. */
#pragma once

#include "codegen/ir/ir.h"

/* Whichever of the two goes unused is removed later. */
struct division {
    struct ir_value quotient;
    struct ir_value remainder; /* with the divisor's sign */
};

/* Of integers, float32 or float64. An integer divisor of 0 gives 0 for both. */
struct division divide_down(struct ir *ir, struct ir_value a, struct ir_value b);
