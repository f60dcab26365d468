#include "reference.h"

#include <math.h>
#include <string.h>

#include "check.h"

#define DEFINE(name, operator)                                                                     \
    static bool name(long double a, long double b)                                                 \
    {                                                                                              \
        return a operator b;                                                                       \
    }
DEFINE(equal, ==)
DEFINE(not_equal, !=)
DEFINE(greater, >)
DEFINE(greater_equal, >=)
DEFINE(less, <)
DEFINE(less_equal, <=)

const struct comparison comparisons[N_COMPARISONS] = {
    { "Equal", "EQ", equal },     { "NotEqual", "NE", not_equal },
    { "Greater", "GT", greater }, { "GreaterEqual", "GE", greater_equal },
    { "Less", "LT", less },       { "LessEqual", "LE", less_equal },
};

union element {
    uint64_t bits;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    _Float16 f16;
    float f32;
    double f64;
};

bool is_float(opkiln_dtype dtype)
{
    return dtype >= OPKILN_FLOAT16;
}

static uint64_t low_bits(opkiln_dtype dtype, uint64_t bits)
{
    return bits & UINT64_MAX >> (64 - 8 * opkiln_dtype_size(dtype));
}

long double value_of(opkiln_dtype dtype, uint64_t bits)
{
    union element element = { .bits = low_bits(dtype, bits) };
    switch (dtype) {
    case OPKILN_BOOL:
        return element.bits != 0;
    case OPKILN_INT8:
        return element.i8;
    case OPKILN_INT16:
        return element.i16;
    case OPKILN_INT32:
        return element.i32;
    case OPKILN_INT64:
        return element.i64;
    case OPKILN_FLOAT16:
        return (float)element.f16;
    case OPKILN_BFLOAT16:
        element.bits <<= 16;
        return element.f32;
    case OPKILN_FLOAT32:
        return element.f32;
    case OPKILN_FLOAT64:
        return element.f64;
    default:
        return element.bits;
    }
}

/* To 8 significant bits, or to a multiple of the least subnormal. */
static float round_to_bfloat16(long double value)
{
    if (!isfinite(value) || value == 0)
        return (float)value;
    int unit = ilogbl(value) - 7 < -133 ? -133 : ilogbl(value) - 7;
    return (float)ldexpl(nearbyintl(ldexpl(value, -unit)), unit);
}

uint64_t bits_of(opkiln_dtype dtype, long double value)
{
    union element element = { 0 };
    switch (dtype) {
    case OPKILN_BOOL:
        return value != 0;
    case OPKILN_FLOAT16:
        element.f16 = (_Float16)value;
        return element.bits;
    case OPKILN_BFLOAT16:
        element.f32 = round_to_bfloat16(value);
        return element.bits >> 16;
    case OPKILN_FLOAT32:
        element.f32 = (float)value;
        return element.bits;
    case OPKILN_FLOAT64:
        element.f64 = (double)value;
        return element.bits;
    default:
        return low_bits(dtype, fabsl(value) < 0x1p100 ? (uint64_t)(__int128)value : 0);
    }
}

static long double convert(opkiln_dtype dtype, long double value)
{
    return value_of(dtype, bits_of(dtype, value));
}

static long double scalar_value(opkiln_value scalar)
{
    if (scalar.kind == OPKILN_VALUE_FLOAT)
        return scalar.as.f;
    return scalar.kind == OPKILN_VALUE_UINT ? (long double)scalar.as.u : (long double)scalar.as.i;
}

static long double scalar_as_float(opkiln_rules rules, opkiln_dtype dtype, opkiln_value scalar)
{
    long double value = scalar_value(scalar);
    bool is_real = scalar.kind == OPKILN_VALUE_FLOAT;
    if (rules == OPKILN_RULES_TORCH ? dtype != OPKILN_FLOAT64 : dtype == OPKILN_BFLOAT16 && is_real)
        value = convert(OPKILN_FLOAT32, value);
    else if (dtype != OPKILN_BFLOAT16)
        value = convert(OPKILN_FLOAT64, value);
    return convert(dtype, value);
}

bool compare_with_scalar(const struct comparison *comparison, opkiln_rules rules,
                         opkiln_dtype dtype, uint64_t bits, opkiln_value scalar)
{
    long double x = value_of(dtype, bits);
    if (is_float(dtype))
        return comparison->holds(x, scalar_as_float(rules, dtype, scalar));
    if (scalar.kind == OPKILN_VALUE_FLOAT) {
        opkiln_dtype common = rules == OPKILN_RULES_TORCH ? OPKILN_FLOAT32 : OPKILN_FLOAT64;
        return comparison->holds(convert(common, x), convert(common, scalar.as.f));
    }
    bool wraps = rules == OPKILN_RULES_TORCH && dtype != OPKILN_BOOL;
    return comparison->holds(x,
                             wraps ? convert(dtype, scalar_value(scalar)) : scalar_value(scalar));
}

bool is_the_member(opkiln_rules rules, opkiln_dtype dtype, uint64_t bits, opkiln_value member)
{
    if (rules == OPKILN_RULES_NUMPY && is_float(dtype))
        return value_of(dtype, bits) == convert(OPKILN_FLOAT64, scalar_value(member));
    return compare_with_scalar(&comparisons[0], rules, dtype, bits, member);
}

/* Whether every value of `from` is one of `to`, judged by its extremes and a fraction. */
static bool holds(opkiln_dtype to, opkiln_dtype from)
{
    uint64_t top = UINT64_C(1) << (8 * opkiln_dtype_size(from) - 1);
    uint64_t largest = is_float(from) ? bits_of(from, INFINITY) - 1 : top - 1;
    const uint64_t probes[] = { 1, largest, largest | top, top };
    for (int i = 0; i < LENGTH(probes); i++)
        if (convert(to, value_of(from, probes[i])) != value_of(from, probes[i]))
            return false;
    return true;
}

opkiln_dtype promoted(opkiln_rules rules, opkiln_dtype a, opkiln_dtype b)
{
    if (rules == OPKILN_RULES_TORCH && is_float(a) != is_float(b))
        return is_float(a) ? a : b;
    if (holds(a, b) || holds(b, a))
        return holds(a, b) ? a : b;
    FOR_EACH_DTYPE (dtype)
        if (holds(dtype, a) && holds(dtype, b))
            return dtype;
    return OPKILN_FLOAT64;
}

uint64_t converted(opkiln_dtype from, uint64_t bits, opkiln_dtype to)
{
    if (from == OPKILN_BFLOAT16 &&
        to == OPKILN_FLOAT32) /* a shift, which leaves a NaN signalling */
        return bits << 16;
    long double value = value_of(from, bits);
    bool is_half = is_float(to) && opkiln_dtype_size(to) == 2;
    return from == to ? bits : bits_of(to, is_half ? convert(OPKILN_FLOAT32, value) : value);
}

long double value_beside(opkiln_rules rules, opkiln_dtype dtype, uint64_t bits, opkiln_dtype other)
{
    opkiln_dtype common =
        is_float(dtype) || is_float(other) ? promoted(rules, dtype, other) : dtype;
    return value_of(common, converted(dtype, bits, common));
}

#define INT(value)                                                                                 \
    {                                                                                              \
        OPKILN_VALUE_INT,                                                                          \
        {                                                                                          \
            .i = (value)                                                                           \
        }                                                                                          \
    }
#define UINT(value)                                                                                \
    {                                                                                              \
        OPKILN_VALUE_UINT,                                                                         \
        {                                                                                          \
            .u = (value)                                                                           \
        }                                                                                          \
    }
#define REAL(value)                                                                                \
    {                                                                                              \
        OPKILN_VALUE_FLOAT,                                                                        \
        {                                                                                          \
            .f = (value)                                                                           \
        }                                                                                          \
    }

/* clang-format off */
static const opkiln_value edges[] = {
    { OPKILN_VALUE_BOOL, { .i = 0 } }, { OPKILN_VALUE_BOOL, { .i = 1 } },
    INT(0), INT(1), INT(-1), INT(2), INT(127), INT(128), INT(-128), INT(-129), INT(255), INT(256),
    INT(257), INT(300), INT(2049), INT(32767), INT(-32768), INT(65519), INT(65520), INT(65535),
    INT(16777217), INT(INT32_MAX), INT(INT32_MIN), INT(UINT32_MAX), INT(9007199254740993),
    INT(INT64_MAX), INT(INT64_MIN), UINT(UINT64_C(1) << 63), UINT(UINT64_MAX),
    /* Each rounds one way directly, and the other by way of a wider float. */
    INT(0x4040000001), INT(0x4000004000000001), REAL(0x1.0020000001p0), REAL(0x1.0100000001p0),
    REAL(0.0), REAL(-0.0), REAL(0.1), REAL(0.5), REAL(1.0), REAL(-1.5), REAL(-9999.9), REAL(65504.0),
    REAL(0x1p24), REAL(0x1p31), REAL(0x1p53), REAL(0x1p63), REAL(-0x1p63), REAL(0x1p64), REAL(1e300),
    REAL(0x1p-24), REAL(0x1p-25), REAL(-0x1p-133), REAL(0x1p-149), REAL(0x1p-1074),
    REAL(INFINITY), REAL(-INFINITY), REAL(NAN),
};
/* clang-format on */

int edge_scalars(const opkiln_value **scalars)
{
    *scalars = edges;
    return LENGTH(edges);
}

uint64_t random_element(opkiln_dtype dtype)
{
    uint64_t bits = random_bits();
    if (bits % 8 == 0)
        return low_bits(dtype, random_bits());
    uint64_t edge = bits_of(dtype, scalar_value(edges[(bits >> 8) % LENGTH(edges)]));
    if (dtype == OPKILN_BOOL)
        return bits % 8 < 4 ? 0 : edge;
    return low_bits(dtype, edge + (bits % 8 == 1) - (bits % 8 == 2));
}
