/* The approximate functions, as inlined vector code (docs/maths.md). One thread. */
#pragma once

#include "codegen/ir/ir.h"
#include "kernel/function.h"

/* The arguments are all float32 or all float64, with the same lanes. Some functions branch, so the
 * builder may be in another block afterwards. */
struct ir_value maths_compute(struct ir *ir, enum function function, const struct ir_value *args);
