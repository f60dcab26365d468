#include "dtype.h"

#include <string.h>

static const opkiln_dtype dtypes[] = {
    [ACL_FLOAT] = OPKILN_FLOAT32, [ACL_FLOAT16] = OPKILN_FLOAT16, [ACL_INT8] = OPKILN_INT8,
    [ACL_INT32] = OPKILN_INT32,   [ACL_UINT8] = OPKILN_UINT8,     [ACL_INT16] = OPKILN_INT16,
    [ACL_UINT16] = OPKILN_UINT16, [ACL_UINT32] = OPKILN_UINT32,   [ACL_INT64] = OPKILN_INT64,
    [ACL_UINT64] = OPKILN_UINT64, [ACL_DOUBLE] = OPKILN_FLOAT64,  [ACL_BOOL] = OPKILN_BOOL,
    [ACL_BF16] = OPKILN_BFLOAT16,
};

union element {
    uint64_t u64;
    uint32_t u32;
    uint16_t u16;
    double f64;
    float f32;
    _Float16 f16;
};

opkiln_dtype dtype_convert(aclDataType type)
{
    return type >= 0 && type < COUNT_OF(dtypes) ? dtypes[type] : OPKILN_NO_DTYPE;
}

size_t aclDataTypeSize(aclDataType type)
{
    return opkiln_dtype_size(dtype_convert(type));
}

aclFloat16 aclFloatToFloat16(float value)
{
    return (union element){ .f16 = (_Float16)value }.u16;
}

float aclFloat16ToFloat(aclFloat16 value)
{
    return (union element){ .u16 = value }.f16;
}

/* A cast would read a subnormal as zero in a program that is built with -ffast-math. */
static double widen(uint32_t bits)
{
    uint32_t magnitude = bits & INT32_MAX;
    if (magnitude >> 23)
        return (union element){ .u32 = bits }.f32;
    return magnitude * (bits >> 31 ? -0x1p-149 : 0x1p-149);
}

opkiln_value dtype_read(opkiln_dtype dtype, const void *element)
{
    union element value = { 0 };
    size_t size = opkiln_dtype_size(dtype);
    memcpy(&value, element, size);
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    switch (dtype) {
    case OPKILN_BOOL:
        return opkiln_bool(value.u64 != 0);
    case OPKILN_FLOAT16:
        return opkiln_float(aclFloat16ToFloat(value.u16));
    case OPKILN_BFLOAT16:
        return opkiln_float(widen(value.u32 << 16));
    case OPKILN_FLOAT32:
        return opkiln_float(widen(value.u32));
    case OPKILN_FLOAT64:
        return opkiln_float(value.f64);
    default:
        return dtype_is_signed_integer(dtype) ? opkiln_int((int64_t)((value.u64 ^ sign) - sign))
                                              : opkiln_uint(value.u64);
    }
}
