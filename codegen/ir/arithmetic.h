/* The functions of kernel/function.h, for any dtype that they take and any number of lanes. One
 * thread. */
#pragma once

#include "codegen/ir/ir.h"

struct ir_value arithmetic_compute(struct ir *ir, enum function function,
                                   const struct ir_value *args);
