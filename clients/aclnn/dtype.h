/* The interface's dtypes as opkiln's, and their values. Any thread. */
#pragma once

#include "status.h"

/* OPKILN_NO_DTYPE for what is not one. */
opkiln_dtype dtype_convert(aclDataType type);

/* An element's exact value, whatever floating-point mode the thread has set. Of any alignment. */
opkiln_value dtype_read(opkiln_dtype dtype, const void *element);

static inline bool dtype_is_signed_integer(opkiln_dtype dtype)
{
    return dtype >= OPKILN_INT8 && dtype <= OPKILN_INT64;
}

static inline bool dtype_is_float(opkiln_dtype dtype)
{
    return dtype >= OPKILN_FLOAT16 && dtype <= OPKILN_FLOAT64;
}
