/* Arithmetic, maths functions and casts. */
#include "ops/plan/lowerings.h"

bool lower_arithmetic(struct builder *b, const struct primitive *primitive, struct term *args,
                      struct term *result, struct error *err)
{
    (void)b, (void)args, (void)result;
    return fail(err, ERR_OPERATOR, "%s cannot run yet", primitive->function);
}

bool lower_cast(struct builder *b, const struct primitive *primitive, struct term *args,
                struct term *result, struct error *err)
{
    return lower_arithmetic(b, primitive, args, result, err);
}
