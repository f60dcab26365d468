/* Exact operations on floats, from which casts and functions are built. One thread. */
#pragma once

#include "codegen/ir/ir.h"
#include "kernel/function.h"

/* These work on the bits of any float dtype. */
struct ir_value float_abs(struct ir *ir, struct ir_value x);
struct ir_value float_copy_sign(struct ir *ir, struct ir_value x, struct ir_value sign);

/* These take float32 or float64. */
struct ir_value float_compare_with(struct ir *ir, int relation, struct ir_value x, double value);
/* `function` is FN_FLOOR, FN_CEIL, FN_TRUNC or FN_ROUND. */
struct ir_value float_to_whole(struct ir *ir, enum function function, struct ir_value x);
