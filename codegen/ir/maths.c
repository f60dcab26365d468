#include "codegen/ir/maths.h"

#include <stdlib.h>

struct ir_value maths_compute(struct ir *ir, enum function function, const struct ir_value *args)
{
    (void)ir, (void)function, (void)args;
    abort();
}
