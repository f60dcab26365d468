/* Views from and to DLPack capsules. */
#include "dlpack.h"

#include "view.h"

#include <stdlib.h>

enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_BOOL = 6 };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };

struct dl_legacy {
    struct dl_tensor tensor;
    void *context;
    void (*release)(struct dl_legacy *);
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

bool operand_from_dlpack(struct operand *operand, const struct dl_tensor *tensor)
{
    opkiln_dtype dtype = dtype_of(tensor);
    int32_t type = tensor->device_type;
    bool is_on_gpu = type == DEVICE_CUDA || type == DEVICE_MANAGED;
    if (!is_on_gpu && type != DEVICE_CPU && type != DEVICE_PINNED)
        return PyErr_Format(PyExc_BufferError,
                            "the array is on DLPack's device %d, not the CPU or a CUDA GPU", type);
    if (!dtype)
        return PyErr_Format(PyExc_TypeError, "opkiln has no dtype of DLPack's code %d and %d bits",
                            tensor->code, tensor->bits * tensor->lanes);
    if (!check_rank(tensor->rank))
        return false;
    operand_init(operand, dtype, tensor->rank);
    if (is_on_gpu)
        operand->tensor.device = (opkiln_device){ OPKILN_CUDA, tensor->device_id };
    operand->tensor.data = tensor->data ? (char *)tensor->data + tensor->offset_bytes : NULL;
    operand->tensor.strides = tensor->strides ? operand->strides : NULL;
    for (int axis = 0; axis < tensor->rank; axis++) {
        operand->shape[axis] = tensor->shape[axis];
        /* CuPy may divide a negative stride as an unsigned number. The product then wraps back. */
        uint64_t stride = tensor->strides ? (uint64_t)tensor->strides[axis] : 0;
        operand->strides[axis] = (int64_t)(stride * (tensor->bits / 8));
    }
    return true;
}

struct dl_tensor operand_to_dlpack(struct operand *operand, int64_t strides[OPKILN_MAX_RANK])
{
    const opkiln_tensor *ours = &operand->tensor;
    int64_t item_bytes = (int64_t)opkiln_dtype_size(ours->dtype), dense = 1;
    for (int64_t axis = ours->rank - 1; axis >= 0; dense *= ours->shape[axis--])
        strides[axis] = ours->strides ? ours->strides[axis] / item_bytes : dense;
    return (struct dl_tensor){
        .data = ours->data,
        .device_type = ours->device.kind == OPKILN_CUDA ? DEVICE_CUDA : DEVICE_CPU,
        .device_id = ours->device.index,
        .rank = (int32_t)ours->rank,
        .code = code_of(ours->dtype),
        .bits = (uint8_t)(8 * item_bytes),
        .lanes = 1,
        .shape = operand->shape,
        .strides = strides,
    };
}

bool operand_from_capsule(struct operand *operand, PyObject *capsule)
{
    if (!PyCapsule_IsValid(capsule, versioned_name)) {
        /* This form cannot say whether it may be written. */
        const struct dl_legacy *legacy = PyCapsule_GetPointer(capsule, legacy_name);
        return legacy && operand_from_dlpack(operand, &legacy->tensor);
    }
    const struct dl_versioned *lent = PyCapsule_GetPointer(capsule, versioned_name);
    if (lent->major != 1)
        return PyErr_Format(PyExc_BufferError, "the array is of DLPack %u, not 1", lent->major);
    if (!operand_from_dlpack(operand, &lent->tensor))
        return false;
    operand->is_writable = !(lent->flags & (FLAG_READ_ONLY | FLAG_COPIED));
    return true;
}

/* The view keeps the capsule unconsumed, so that the capsule's own destructor ends the loan. */
PyObject *view_from_dlpack(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    AUTO_REF PyObject *view = (PyObject *)view_new(capsule, OPKILN_NO_DTYPE, 0);
    return view && operand_from_capsule(&((struct view *)view)->operand, capsule) ? Py_NewRef(view)
                                                                                  : NULL;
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
    struct loan *loan = malloc(sizeof *loan);
    if (!loan)
        return PyErr_NoMemory();
    struct dl_tensor tensor = operand_to_dlpack(operand, loan->strides);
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
