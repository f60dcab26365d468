#include "codegen/ir/arithmetic.h"

#include "codegen/ir/maths.h"

struct ir_value arithmetic_compute(struct ir *ir, enum function function,
                                   const struct ir_value *args)
{
    return maths_compute(ir, function, args);
}
