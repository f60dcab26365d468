#include "ops/plan/promote.h"

#include <math.h>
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

static double round_integer(wide_int value, enum dtype dtype)
{
    uint64_t magnitude = (uint64_t)(value < 0 ? -value : value);
    /* Going through a double would round twice. Folding the bits that it would drop into the last
     * one that it keeps makes that step exact, and leaves the second with the same answer. */
    if (dtype != DTYPE_FLOAT64 && magnitude >> 53 && magnitude & 0x7ff)
        magnitude = (magnitude & ~UINT64_C(0x7ff)) | 0x800;
    return round_to(value < 0 ? -(double)magnitude : (double)magnitude, dtype);
}

NOT_INLINED double integer_to_float(wide_int value, enum dtype dtype)
{
    return round_to(round_integer(value, dtype_is_half(dtype) ? DTYPE_FLOAT32 : dtype), dtype);
}

/* Near a tie, each rounding on the way can change the result, so we take the same steps. */
static double scalar_to_float(enum rules rules, const struct scalar *scalar, enum dtype dtype)
{
    if (scalar->kind == KIND_FLOAT) {
        bool by_float32 = rules == RULES_TORCH ? dtype_is_half(dtype) : dtype == DTYPE_BFLOAT16;
        return round_to(by_float32 ? round_to(scalar->real, DTYPE_FLOAT32) : scalar->real, dtype);
    }
    if (rules == RULES_TORCH)
        return integer_to_float(scalar->integer, dtype);
    return round_to(round_integer(scalar->integer, dtype == DTYPE_BFLOAT16 ? dtype : DTYPE_FLOAT64),
                    dtype);
}

enum dtype promote_kind(enum rules rules, enum dtype tensor, enum kind scalar)
{
    if (scalar <= dtypes[tensor].kind)
        return tensor;
    return scalar == KIND_INTEGER ? DTYPE_INT64
           : rules == RULES_TORCH ? DTYPE_FLOAT32
                                  : DTYPE_FLOAT64;
}

struct promotion promote_scalar(enum rules rules, enum dtype tensor, const struct scalar *scalar)
{
    enum dtype dtype = promote_kind(rules, tensor, scalar->kind);
    if (tensor == DTYPE_BOOL && dtype == DTYPE_INT64 && scalar->integer > INT64_MAX)
        dtype = DTYPE_UINT64;

    struct promotion result;
    result.dtype = dtype;
    if (dtype_is_float(dtype))
        result.real = scalar_to_float(rules, scalar, dtype);
    else
        result.integer =
            rules == RULES_TORCH ? integer_wrap(dtype, scalar->integer) : scalar->integer;
    return result;
}

struct promotion promote_member(enum rules rules, enum dtype tensor, const struct scalar *scalar)
{
    if (rules == RULES_NUMPY && dtype_is_float(tensor) && scalar->kind != KIND_BOOL)
        tensor = DTYPE_FLOAT64;
    return promote_scalar(rules, tensor, scalar);
}

struct promotion promote_alone(enum rules rules, const struct scalar *scalar)
{
    return promote_scalar(rules, DTYPE_BOOL, scalar);
}

uint64_t promotion_bits(const struct promotion *promotion)
{
    return dtype_is_float(promotion->dtype) ? float_encode(promotion->dtype, promotion->real)
                                            : (uint64_t)promotion->integer;
}

static enum dtype promote_integers(enum dtype a, enum dtype b)
{
    enum dtype wider = dtype_size(a) >= dtype_size(b) ? a : b;
    if (dtypes[a].is_signed == dtypes[b].is_signed)
        return wider;
    int unsigned_size = dtype_size(dtypes[a].is_signed ? b : a);
    if (unsigned_size < dtype_size(wider))
        return wider;
    return unsigned_size == 8 ? DTYPE_FLOAT64 : dtype_integer(2 * unsigned_size, true);
}

enum dtype promote_dtypes(enum rules rules, enum dtype a, enum dtype b)
{
    if (dtypes[a].kind < dtypes[b].kind)
        return promote_dtypes(rules, b, a);
    if (a == b || b == DTYPE_BOOL)
        return a;
    if (!dtype_is_float(a))
        return promote_integers(a, b);
    if (dtype_is_float(b))
        return dtype_size(a) == dtype_size(b)  ? DTYPE_FLOAT32
               : dtype_size(a) > dtype_size(b) ? a
                                               : b;
    /* NumPy wants a float that holds the integer, as far as there is one. */
    if (rules == RULES_TORCH || dtype_size(b) < dtype_size(a))
        return a;
    return dtype_size(b) == 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

enum dtype promote_rank_0(enum rules rules, enum dtype a, enum dtype b)
{
    return rules == RULES_TORCH && dtypes[b].kind <= dtypes[a].kind ? a
                                                                    : promote_dtypes(rules, a, b);
}

/* Both truncate a float. PyTorch checks it first and NumPy after, and PyTorch lets a negative
 * integer wrap into an unsigned dtype. */
static bool fits_integer(enum rules rules, enum dtype dtype, const struct scalar *scalar,
                         wide_int *value)
{
    wide_int min = integer_min(dtype), max = integer_max(dtype);
    if (scalar->kind != KIND_FLOAT) {
        *value = scalar->integer;
        return *value <= max && *value >= (rules == RULES_TORCH && min == 0 ? -max : min);
    }
    if (!(fabs(scalar->real) < 0x1p65))
        return false;
    *value = (wide_int)scalar->real;
    return *value >= min && *value <= max &&
           (rules == RULES_NUMPY || (scalar->real >= (double)min && scalar->real <= (double)max));
}

uint64_t assign_float(enum rules rules, enum dtype dtype, const struct scalar *scalar)
{
    /* ml_dtypes rounds once here, though twice for a comparison. */
    bool is_direct = rules == RULES_NUMPY && scalar->kind == KIND_FLOAT;
    return float_encode(dtype, is_direct ? scalar->real : scalar_to_float(rules, scalar, dtype));
}

bool assign_scalar(enum rules rules, enum dtype dtype, const struct scalar *scalar, uint64_t *bits,
                   struct error *err)
{
    bool fits = true;
    if (dtype == DTYPE_BOOL) {
        *bits = scalar_is_true(scalar);
    } else if (dtype_is_float(dtype)) {
        double size = fabs(scalar_as_double(scalar));
        fits = rules == RULES_NUMPY || !isfinite(size) ||
               size <= float_decode(dtype, float_infinity(dtype) - 1);
        *bits = assign_float(rules, dtype, scalar);
    } else {
        wide_int value = 0;
        fits = fits_integer(rules, dtype, scalar, &value);
        *bits = (uint64_t)value;
    }
    return fits || fail(err, ERR_ARGUMENT, "%s cannot become %s without overflow",
                        scalar_text(*scalar).chars, dtypes[dtype].name);
}
