#include "exchange.h"

#include "dlpack.h"
#include "view.h"

#include <stdlib.h>

/* A dict from each class to a capsule of its struct, or NULL before the first. */
static PyObject *classes;

static const struct exchange *exchange_of(PyObject *cls)
{
    PyObject *capsule = classes ? PyDict_GetItem(classes, cls) : NULL;
    return capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
}

static bool is_empty(const opkiln_tensor *tensor)
{
    for (int64_t axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] == 0)
            return true;
    return false;
}

/* The array outlives the capsule, and so does its memory. */
static bool describe(const struct exchange *exchange, struct operand *operand, PyObject *array)
{
    struct dl_tensor tensor;
    AUTO_REF PyObject *capsule =
        exchange->api ? NULL : PyObject_CallFunctionObjArgs(exchange->lend, array, NULL);
    bool ok = exchange->api ? exchange->api->describe(array, &tensor) == 0 &&
                                  operand_from_dlpack(operand, &tensor)
                            : capsule && operand_from_capsule(operand, capsule);
    operand->is_writable = true;
    operand->exchange = exchange;
    return ok;
}

/* As describe(), but it leaves a copy-on-write array as it is. Such an operand is not writable. */
static bool describe_to_read(const struct exchange *exchange, struct operand *operand,
                             PyObject *array)
{
    AUTO_REF PyObject *is_copy_on_write =
        exchange->is_copy_on_write
            ? PyObject_CallFunctionObjArgs(exchange->is_copy_on_write, array, NULL)
            : Py_NewRef(Py_False);
    if (is_copy_on_write != Py_True)
        return is_copy_on_write && describe(exchange, operand, array);
    AUTO_REF PyObject *view =
        PyObject_CallMethod(exchange->kind, "view_copy_on_write", "(O)", array);
    if (!view || !Py_IS_TYPE(view, view_type))
        return false;
    operand_copy(operand, &((struct view *)view)->operand);
    operand->exchange = exchange;
    return true;
}

bool operand_from_exchange(struct operand *operand, PyObject *object)
{
    const struct exchange *exchange = exchange_of((PyObject *)Py_TYPE(object));
    if (!exchange)
        return false;
    if (!describe_to_read(exchange, operand, object)) {
        PyErr_Clear();
        return false;
    }
    return operand->tensor.data || is_empty(&operand->tensor);
}

bool operand_finish_copy(struct operand *operand, PyObject *object)
{
    bool ok = describe(operand->exchange, operand, object);
    PyErr_Clear();
    return ok;
}

bool exchange_stream(const struct exchange *exchange, opkiln_device device, void **stream)
{
    return exchange->api->current_stream(DEVICE_CUDA, device.index, stream) == 0;
}

/* NULL, with no exception, unless it has all that we call. */
static const struct dl_exchange *find_api(PyObject *cls)
{
    AUTO_REF PyObject *offer = PyObject_GetAttrString(cls, "__dlpack_c_exchange_api__");
    const struct dl_exchange *api =
        offer ? PyCapsule_GetPointer(offer, "dlpack_exchange_api") : NULL;
    PyErr_Clear();
    return api && api->major == 1 && api->describe ? api : NULL;
}

PyObject *exchange_add(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *cls, *kind, *lend = NULL;
    int rules;
    if (!PyArg_ParseTuple(args, "O!Oi|O", &PyType_Type, &cls, &kind, &rules, &lend))
        return NULL;
    if (exchange_of(cls))
        Py_RETURN_TRUE;
    const struct dl_exchange *api = lend ? NULL : find_api(cls);
    if (!api && !lend)
        Py_RETURN_FALSE;

    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange)
        return PyErr_NoMemory();
    classes = classes ?: PyDict_New();
    AUTO_REF PyObject *capsule = classes ? PyCapsule_New(exchange, NULL, NULL) : NULL;
    if (!capsule || PyDict_SetItem(classes, cls, capsule) < 0) {
        free(exchange);
        return NULL;
    }
    *exchange = (struct exchange){ api, Py_XNewRef(lend), Py_NewRef(kind), (opkiln_rules)rules };
    if (PyObject_HasAttrString(kind, "is_copy_on_write"))
        exchange->is_copy_on_write = PyObject_GetAttrString(kind, "is_copy_on_write");
    Py_RETURN_TRUE;
}

static int read_class(PyObject *cls, void *exchange)
{
    const struct exchange *found = exchange_of(cls);
    *(const struct exchange **)exchange = found;
    return (found && found->api) ||
           PyErr_Format(PyExc_TypeError,
                        "%R lacks DLPack's C exchange API, which a later release may have", cls);
}

PyObject *exchange_get_stream(PyObject *Py_UNUSED(module), PyObject *args)
{
    const struct exchange *exchange;
    opkiln_device device;
    void *stream;
    return PyArg_ParseTuple(args, "O&O&", read_class, &exchange, device_from_object, &device) &&
                   exchange_stream(exchange, device, &stream)
               ? PyLong_FromVoidPtr(stream)
               : NULL;
}

static void raise_error(void *Py_UNUSED(context), const char *kind, const char *message)
{
    PyErr_SetString(strcmp(kind, "MemoryError") == 0 ? PyExc_MemoryError : PyExc_RuntimeError,
                    message);
}

PyObject *exchange_empty(PyObject *Py_UNUSED(module), PyObject *args)
{
    const struct exchange *exchange;
    struct view *view;
    if (!PyArg_ParseTuple(args, "O&O!", read_class, &exchange, view_type, &view))
        return NULL;
    int64_t strides[OPKILN_MAX_RANK];
    struct dl_tensor model = operand_to_dlpack(&view->operand, strides);
    struct dl_versioned *made;
    void *array;
    return exchange->api->allocate(&model, &made, NULL, raise_error) == 0 &&
                   exchange->api->adopt(made, &array) == 0
               ? array
               : NULL;
}
