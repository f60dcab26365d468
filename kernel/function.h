/* The functions of numbers that NODE_UNARY and NODE_BINARY compute. Any thread.
 *
 * A function's arguments and its result all have one dtype. For float16 and bfloat16 it is computed
 * in float32, and rounded. docs/arithmetic.md has each one's answers at the edges. */
#pragma once

#include "base/dtype.h"

/* Keys store these numbers, so a new one goes last. */
enum function {
    FN_NEGATIVE,
    FN_ABS,
    FN_INVERT,
    FN_SQRT,
    FN_FLOOR,
    FN_CEIL,
    FN_TRUNC,
    FN_ROUND, /* to the nearest whole number, ties to even */

    FN_ADD,
    FN_SUBTRACT,
    FN_MULTIPLY,
    FN_DIVIDE,
    FN_FLOOR_DIVIDE,
    FN_REMAINDER, /* with the divisor's sign */
    FN_MINIMUM,   /* these two are NaN if either argument is */
    FN_MAXIMUM,
    FN_AND,
    FN_OR,
    FN_XOR,
    FN_LEFT_SHIFT,
    FN_RIGHT_SHIFT,
    FN_INTEGER_POW,
    FN_COPYSIGN,
    FN_NEXTAFTER,

    FN_EXP,
    FN_EXPM1,
    FN_LOG,
    FN_LOG1P,
    FN_LOG2,
    FN_LOG10,
    FN_SIN,
    FN_COS,
    FN_TAN,
    FN_ASIN,
    FN_ACOS,
    FN_ATAN,
    FN_SINH,
    FN_COSH,
    FN_TANH,
    FN_ASINH,
    FN_ACOSH,
    FN_ATANH,
    FN_ERF,
    FN_ERFC,
    FN_SIGMOID,
    FN_RSQRT,

    FN_POW,
    FN_ATAN2,
    FN_HYPOT,
    FN_LOGADDEXP,
    N_FUNCTIONS
};

struct function_info {
    const char *name;
    uint8_t n_args;
    bool takes_integers; /* bool is not one of them */
    bool takes_floats;
    bool is_approximate; /* within 2 ULP, where the others are exact or correctly rounded */
    uint8_t cost;        /* about how many vector instructions it takes */
};

extern const struct function_info functions[N_FUNCTIONS];

static inline bool function_takes(enum function function, enum dtype dtype)
{
    return dtype_is_float(dtype)
               ? functions[function].takes_floats
               : dtypes[dtype].kind == KIND_INTEGER && functions[function].takes_integers;
}
