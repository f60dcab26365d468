/* Converts aclnn's dtypes and elements to opkiln's. Any thread. */
#pragma once

#include "status.h"

/* Returns OPKILN_NO_DTYPE for an unknown type. */
opkiln_dtype dtype_convert(aclDataType type);

/* An element's exact value, whatever floating-point mode the thread has set. The element may have
 * any alignment. */
opkiln_value dtype_read(opkiln_dtype dtype, const void *element);

static inline bool dtype_is_signed_integer(opkiln_dtype dtype)
{
    return dtype >= OPKILN_INT8 && dtype <= OPKILN_INT64;
}

static inline bool dtype_is_float(opkiln_dtype dtype)
{
    return dtype >= OPKILN_FLOAT16 && dtype <= OPKILN_FLOAT64;
}
