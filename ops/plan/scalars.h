/* Operators between scalars alone, computed as Python computes them. Any thread, in the default
 * floating-point mode. */
#pragma once

#include "base/scalar.h"
#include "kernel/function.h"

/* `function` is an operator's, with FN_POW for `**`, and takes floats if either scalar is one. A
 * unary one ignores `y`. Refuses what Python does, an integer past 64 bits, and a complex result.
 */
bool scalars_compute(enum function function, const struct scalar *x, const struct scalar *y,
                     struct scalar *result, struct error *err);
