/* Views from and to DLPack capsules. The structs are the ABI of DLPack 1, which is too new for the
 * headers that distributions have. */
#include "view.h"

#include <stdlib.h>

enum { DEVICE_CPU = 1, DEVICE_PINNED = 3 };
enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_BOOL = 6 };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };

struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements, or NULL */
    uint64_t offset_bytes;
};

struct dl_legacy {
    struct dl_tensor tensor;
    void *context;
    void (*release)(struct dl_legacy *);
};

struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*release)(struct dl_versioned *);
    uint64_t flags;
    struct dl_tensor tensor;
};

static const char legacy_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

static uint8_t code_of(opkiln_dtype dtype)
{
    return dtype == OPKILN_BOOL       ? CODE_BOOL
           : dtype <= OPKILN_INT64    ? CODE_INT
           : dtype <= OPKILN_UINT64   ? CODE_UINT
           : dtype == OPKILN_BFLOAT16 ? CODE_BFLOAT
                                      : CODE_FLOAT;
}

static opkiln_dtype dtype_of(const struct dl_tensor *tensor)
{
    for (opkiln_dtype dtype = OPKILN_BOOL; dtype <= OPKILN_FLOAT64; dtype++)
        if (tensor->lanes == 1 && tensor->code == code_of(dtype) &&
            tensor->bits == 8 * opkiln_dtype_size(dtype))
            return dtype;
    return OPKILN_NO_DTYPE;
}

static PyObject *to_view(PyObject *capsule, const struct dl_tensor *tensor, bool is_writable)
{
    opkiln_dtype dtype = dtype_of(tensor);
    if (tensor->device_type != DEVICE_CPU && tensor->device_type != DEVICE_PINNED)
        return PyErr_Format(PyExc_BufferError, "the array is on DLPack's device %d, not the CPU",
                            tensor->device_type);
    if (!dtype)
        return PyErr_Format(PyExc_TypeError, "opkiln has no dtype of DLPack's code %d and %d bits",
                            tensor->code, tensor->bits * tensor->lanes);
    struct view *view = view_new(capsule, dtype, tensor->rank);
    if (!view)
        return NULL;
    struct operand *operand = &view->operand;
    operand->is_writable = is_writable;
    operand->tensor.data = tensor->data ? (char *)tensor->data + tensor->offset_bytes : NULL;
    operand->tensor.strides = tensor->strides ? operand->strides : NULL;
    for (int axis = 0; axis < tensor->rank; axis++) {
        operand->shape[axis] = tensor->shape[axis];
        operand->strides[axis] = tensor->strides ? tensor->strides[axis] * (tensor->bits / 8) : 0;
    }
    return (PyObject *)view;
}

/* The view keeps the capsule unconsumed, so that the capsule's own destructor ends the loan. */
PyObject *view_from_dlpack(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    if (!PyCapsule_IsValid(capsule, versioned_name)) {
        /* This form cannot say whether it may be written. */
        const struct dl_legacy *legacy = PyCapsule_GetPointer(capsule, legacy_name);
        return legacy ? to_view(capsule, &legacy->tensor, false) : NULL;
    }
    const struct dl_versioned *lent = PyCapsule_GetPointer(capsule, versioned_name);
    if (lent->major != 1)
        return PyErr_Format(PyExc_BufferError, "the array is of DLPack %u, not 1", lent->major);
    return to_view(capsule, &lent->tensor, !(lent->flags & (FLAG_READ_ONLY | FLAG_COPIED)));
}

struct loan {
    union {
        struct dl_legacy legacy;
        struct dl_versioned versioned;
    };
    PyObject *view;
    int64_t strides[OPKILN_MAX_RANK];
};

/* On any thread of the borrower's, at any time. */
static void end_loan(struct loan *loan)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(loan->view);
        PyGILState_Release(state);
    }
    free(loan);
}

static void release_legacy(struct dl_legacy *lent)
{
    end_loan(lent->context);
}

static void release_versioned(struct dl_versioned *lent)
{
    end_loan(lent->context);
}

/* A borrower renames the capsule. */
static void end_unless_borrowed(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, legacy_name) || PyCapsule_IsValid(capsule, versioned_name))
        end_loan(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

PyObject *view_to_dlpack(PyObject *self, PyObject *is_versioned)
{
    struct operand *operand = &((struct view *)self)->operand;
    const opkiln_tensor *ours = &operand->tensor;
    struct loan *loan = malloc(sizeof *loan);
    if (!loan)
        return PyErr_NoMemory();
    int64_t item_bytes = (int64_t)opkiln_dtype_size(ours->dtype), dense = 1;
    for (int64_t axis = ours->rank - 1; axis >= 0; dense *= ours->shape[axis--])
        loan->strides[axis] = ours->strides ? ours->strides[axis] / item_bytes : dense;
    struct dl_tensor tensor = { ours->data,
                                DEVICE_CPU,
                                0,
                                (int32_t)ours->rank,
                                code_of(ours->dtype),
                                (uint8_t)(8 * item_bytes),
                                1,
                                operand->shape,
                                loan->strides,
                                0 };
    if (is_versioned == Py_True)
        loan->versioned = (struct dl_versioned){
            1, 0, loan, release_versioned, operand->is_writable ? 0 : FLAG_READ_ONLY, tensor
        };
    else
        loan->legacy = (struct dl_legacy){ tensor, loan, release_legacy };
    loan->view = Py_NewRef(self);
    PyObject *capsule = PyCapsule_New(loan, is_versioned == Py_True ? versioned_name : legacy_name,
                                      end_unless_borrowed);
    if (!capsule)
        end_loan(loan);
    return capsule;
}
