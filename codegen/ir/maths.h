/* The approximate functions of kernel/function.h, on float32 or float64. One thread. */
#pragma once

#include "codegen/ir/ir.h"

struct ir_value maths_compute(struct ir *ir, enum function function, const struct ir_value *args);
