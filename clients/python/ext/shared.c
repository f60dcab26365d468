#include "shared.h"

static const char capsule_name[] = "opkiln shared memory";

static void free_memory(PyObject *capsule)
{
    opkiln_free(get_client(), PyCapsule_GetPointer(capsule, capsule_name));
}

/* A capsule that frees it. */
static PyObject *allocate(size_t item_bytes, int rank, const int64_t *shape, void **data)
{
    size_t n_bytes = item_bytes;
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] < 0 || __builtin_mul_overflow(n_bytes, shape[axis], &n_bytes))
            return PyErr_Format(PyExc_ValueError, "an array cannot have an extent of %lld here",
                                (long long)shape[axis]);
    opkiln_client *client = get_client();
    if (!client || !check_status(opkiln_alloc(client, n_bytes ?: 1, data)))
        return NULL;
    PyObject *owner = PyCapsule_New(*data, capsule_name, free_memory);
    if (!owner)
        opkiln_free(client, *data);
    return owner;
}

PyObject *shared_array_new(PyArray_Descr *descr, int rank, const int64_t *shape,
                           const int64_t *strides)
{
    void *data = NULL;
    AUTO_REF PyObject *owner = allocate((size_t)PyDataType_ELSIZE(descr), rank, shape, &data);
    if (!owner) {
        Py_DECREF((PyObject *)descr);
        return NULL;
    }
    AUTO_REF PyObject *array = PyArray_NewFromDescr(&PyArray_Type, descr, rank, shape, strides,
                                                    data, NPY_ARRAY_WRITEABLE, NULL);
    return array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) == 0
               ? Py_NewRef(array)
               : NULL;
}

#if Py_LIMITED_API < 0x030D0000
/* NumPy frees extents by it. Every Python has it, but the stable ABI lists it only from 3.13. */
PyAPI_FUNC(void) PyMem_RawFree(void *ptr);
#endif

PyObject *shared_empty(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyArray_Dims shape = { NULL, 0 };
    PyArray_Descr *descr;
    PyObject *array = NULL;
    if (PyArg_ParseTuple(args, "O&O&", PyArray_IntpConverter, &shape, PyArray_DescrConverter,
                         &descr))
        array = shared_array_new(descr, shape.len, shape.ptr, NULL);
    PyDimMem_FREE(shape.ptr);
    return array;
}
