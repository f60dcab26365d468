/* A tensor of a call, and NumPy's dtypes as the library's. */
#pragma once

#include "core.h"

/* A tensor with extents of its own: an array's can change while the GIL is released. */
struct operand {
    opkiln_tensor tensor;
    int64_t shape[OPKILN_MAX_RANK];
    int64_t strides[OPKILN_MAX_RANK];
    bool is_writable;
    uint64_t item;                   /* what a NumPy scalar holds */
    const struct exchange *exchange; /* by which it was read, or NULL */
};

/* A row-major one, with no data. Its extents are the caller's to set. */
static inline void operand_init(struct operand *operand, opkiln_dtype dtype, int64_t rank)
{
    operand->tensor = (opkiln_tensor)OPKILN_TENSOR(dtype, NULL, rank, operand->shape);
    operand->is_writable = false;
    operand->exchange = NULL;
}

/* Whether an operand can have so many axes. */
bool check_rank(int64_t rank);

void operand_copy(struct operand *to, const struct operand *from);

/* A tuple of the strides in elements, or None for a row-major tensor. */
PyObject *strides_to_object(const opkiln_tensor *tensor);

/* In Python a device is a GPU's index, or None for the CPU. The second is a converter for "O&". */
PyObject *device_to_object(opkiln_device device);
int device_from_object(PyObject *object, void *device);

/* A converter for "O&", from an int to a pointer. */
int address_from_object(PyObject *object, void *address);

/* OPKILN_NO_DTYPE for one that the library does not have. */
opkiln_dtype dtype_from_numpy(const PyArray_Descr *descr);

/* A new reference. */
PyArray_Descr *dtype_to_numpy(opkiln_dtype dtype);
