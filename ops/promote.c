#include "ops/promote.h"

#include <string.h>

const char *const rules_names[N_RULES] = { [RULES_NUMPY] = "numpy", [RULES_TORCH] = "torch" };

bool rules_parse(const char *name, enum rules *rules, struct error *err)
{
    for (enum rules i = RULES_NUMPY; i < N_RULES; i++) {
        if (strcmp(name, rules_names[i]) == 0) {
            *rules = i;
            return true;
        }
    }
    return fail(err, ERR_ARGUMENT, "unknown rules '%.64s'; the rules are numpy, torch", name);
}

static double round_to(double value, enum dtype dtype)
{
    if (dtype == DTYPE_FLOAT64)
        return value;
    if (dtype == DTYPE_FLOAT32)
        return (float)value;
    return float_decode(dtype, float_encode(dtype, value));
}

double integer_to_float(wide_int value, enum dtype dtype)
{
    uint64_t magnitude = (uint64_t)(value < 0 ? -value : value);
    /* Going through a double would round twice. Folding the bits that it would drop into the last
     * one that it keeps makes that step exact, and leaves the second with the same answer. */
    if (dtype != DTYPE_FLOAT64 && magnitude >> 53 && magnitude & 0x7ff)
        magnitude = (magnitude & ~UINT64_C(0x7ff)) | 0x800;
    return round_to(value < 0 ? -(double)magnitude : (double)magnitude, dtype);
}

/* Near a tie, each rounding on the way can change the result, so we take the same steps. */
static double scalar_to_float(enum rules rules, struct scalar scalar, enum dtype dtype)
{
    bool is_half = dtype_size(dtype) == 2;
    if (scalar.kind == KIND_FLOAT) {
        bool by_float32 = rules == RULES_TORCH ? is_half : dtype == DTYPE_BFLOAT16;
        return round_to(by_float32 ? round_to(scalar.real, DTYPE_FLOAT32) : scalar.real, dtype);
    }
    enum dtype first = dtype;
    if (rules == RULES_TORCH && is_half)
        first = DTYPE_FLOAT32;
    else if (rules == RULES_NUMPY && dtype != DTYPE_BFLOAT16)
        first = DTYPE_FLOAT64;
    return round_to(integer_to_float(scalar.integer, first), dtype);
}

struct promotion promote_scalar(enum rules rules, enum dtype tensor, struct scalar scalar)
{
    enum dtype dtype = tensor;
    if (scalar.kind == KIND_FLOAT && !dtype_is_float(tensor))
        dtype = rules == RULES_TORCH ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    else if (scalar.kind == KIND_INTEGER && tensor == DTYPE_BOOL)
        dtype = scalar.integer > INT64_MAX ? DTYPE_UINT64 : DTYPE_INT64;

    if (dtype_is_float(dtype))
        scalar = scalar_real(scalar_to_float(rules, scalar, dtype));
    else if (rules == RULES_TORCH)
        scalar.integer = integer_wrap(dtype, scalar.integer);
    return (struct promotion){ dtype, scalar };
}

struct promotion promote_member(enum rules rules, enum dtype tensor, struct scalar scalar)
{
    if (rules == RULES_NUMPY && dtype_is_float(tensor) && scalar.kind != KIND_BOOL)
        tensor = DTYPE_FLOAT64;
    return promote_scalar(rules, tensor, scalar);
}
