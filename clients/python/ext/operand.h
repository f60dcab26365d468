/* Python's objects as the library's tensors and values, without a copy of their elements. */
#pragma once

#include "core.h"

/* A tensor with extents of its own: an array's can change while the GIL is released. */
struct operand {
    opkiln_tensor tensor;
    int64_t shape[OPKILN_MAX_RANK];
    int64_t strides[OPKILN_MAX_RANK];
    bool is_writable;
    uint64_t item; /* what a NumPy scalar holds */
};

/* A row-major one, with no data. Its extents are the caller's to set. */
static inline void operand_init(struct operand *operand, opkiln_dtype dtype, int64_t rank)
{
    operand->tensor = (opkiln_tensor)OPKILN_TENSOR(dtype, NULL, rank, operand->shape);
    operand->is_writable = false;
}

void operand_copy(struct operand *to, const struct operand *from);

/* These take plain arrays, views, sets and scalars. Of anything else they return false, with no
 * exception: opkiln._kinds converts it or says why not. The result borrows from the object. */
bool operand_from_object(struct operand *operand, PyObject *object);
bool value_from_object(opkiln_value *value, struct operand *operand, PyObject *object);

/* A new reference. */
PyArray_Descr *dtype_to_numpy(opkiln_dtype dtype);
