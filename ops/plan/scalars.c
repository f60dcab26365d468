#include "ops/plan/scalars.h"

#include <math.h>

/* Stands for any integer that is too large, and leaves room to add to it. */
#define TOO_LARGE ((wide_int)1 << 100)

static bool fits(wide_int value)
{
    return value >= INT64_MIN && value <= UINT64_MAX;
}

static wide_int product(wide_int a, wide_int b)
{
    wide_int result;
    return __builtin_mul_overflow(a, b, &result) || !fits(result) ? TOO_LARGE : result;
}

static wide_int power(wide_int base, wide_int exponent)
{
    wide_int result = 1;
    for (; exponent > 0; exponent >>= 1, base = product(base, base))
        if (exponent & 1)
            result = product(result, base);
    return result;
}

static wide_int floor_quotient(wide_int a, wide_int b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static wide_int compute_integer(enum function function, wide_int a, wide_int b)
{
    switch (function) {
    case FN_NEGATIVE:
        return -a;
    case FN_INVERT:
        return ~a;
    case FN_ADD:
        return a + b;
    case FN_SUBTRACT:
        return a - b;
    case FN_MULTIPLY:
        return product(a, b);
    case FN_FLOOR_DIVIDE:
        return floor_quotient(a, b);
    case FN_REMAINDER:
        return a - floor_quotient(a, b) * b;
    case FN_AND:
        return a & b;
    case FN_OR:
        return a | b;
    case FN_XOR:
        return a ^ b;
    case FN_LEFT_SHIFT:
        return product(a, (wide_int)1 << (b < 65 ? b : 65));
    case FN_RIGHT_SHIFT:
        return a >> (b < 65 ? b : 65);
    default:
        return power(a, b);
    }
}

/* Python rounds the exact quotient, where dividing two doubles would round three times. */
static double true_quotient(wide_int a, wide_int b)
{
    double sign = (a < 0) != (b < 0) ? -1 : 1;
    uint64_t dividend = (uint64_t)(a < 0 ? -a : a), divisor = (uint64_t)(b < 0 ? -b : b);
    int shift = 63 + __builtin_clzll(dividend | 1);
    wide_int raised = (wide_int)dividend << shift;
    return sign * ldexp((double)(raised / divisor | (raised % divisor != 0)), -shift);
}

static double floor_remainder(double a, double b)
{
    double rest = fmod(a, b);
    return copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
}

static double floor_real_quotient(double a, double b)
{
    double rest = fmod(a, b);
    double near = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    return copysign(floor(near) + (near - floor(near) > 0.5), a / b);
}

static double compute_real(enum function function, double a, double b)
{
    switch (function) {
    case FN_NEGATIVE:
        return -a;
    case FN_ADD:
        return a + b;
    case FN_SUBTRACT:
        return a - b;
    case FN_MULTIPLY:
        return a * b;
    case FN_DIVIDE:
        return a / b;
    case FN_FLOOR_DIVIDE:
        return floor_real_quotient(a, b);
    case FN_REMAINDER:
        return floor_remainder(a, b);
    default:
        return pow(a, b);
    }
}

static bool check_arguments(enum function function, double a, double b, struct error *err)
{
    bool divides = function == FN_DIVIDE || function == FN_FLOOR_DIVIDE || function == FN_REMAINDER;
    if ((divides && b == 0) || (function == FN_POW && a == 0 && b < 0 && isfinite(b)))
        return fail(err, ERR_ARGUMENT, "division of a scalar by zero");
    if ((function == FN_LEFT_SHIFT || function == FN_RIGHT_SHIFT) && b < 0)
        return fail(err, ERR_ARGUMENT, "a scalar cannot be shifted by a negative count");
    return true;
}

bool scalars_compute(enum function function, const struct scalar *x, const struct scalar *y,
                     struct scalar *result, struct error *err)
{
    double a = scalar_as_double(x), b = scalar_as_double(y);
    if (!check_arguments(function, a, b, err))
        return false;
    if (x->kind == KIND_FLOAT || y->kind == KIND_FLOAT || (function == FN_POW && b < 0)) {
        *result = scalar_real(compute_real(function, a, b));
        return function != FN_POW || isfinite(result->real) || !isfinite(a) || !isfinite(b) ||
               fail(err, ERR_ARGUMENT, "%s to the power %s is %s", scalar_text(*x).chars,
                    scalar_text(*y).chars,
                    isnan(result->real) ? "not a real number" : "too large for a float");
    }
    if (function == FN_DIVIDE) {
        *result = scalar_real(true_quotient(x->integer, y->integer));
        return true;
    }
    *result = scalar_integer(compute_integer(function, x->integer, y->integer));
    return fits(result->integer) ||
           fail(
               err, ERR_ARGUMENT,
               "the integer that these scalars give does not fit in 64 bits; write one as a float");
}
