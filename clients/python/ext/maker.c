#include "maker.h"

#include "objects.h"

enum method { ADMIT, STREAM, EMPTY, SHORTEN, MARK_WRITTEN, SPAN, ENTER, EXIT, N_METHODS };

/* Making these strings for each call would take longer than the methods do. */
static PyObject *methods[N_METHODS], *dtype_names[OPKILN_FLOAT64 + 1];

bool makers_init(void)
{
    static const char *const names[N_METHODS] = {
        "admit", "stream", "empty", "shorten", "mark_written", "span", "__enter__", "__exit__"
    };
    for (int i = 0; i < N_METHODS; i++)
        methods[i] = PyUnicode_InternFromString(names[i]);
    for (opkiln_dtype dtype = OPKILN_BOOL; dtype <= OPKILN_FLOAT64; dtype++)
        dtype_names[dtype] = PyUnicode_InternFromString(opkiln_dtype_name(dtype));
    return !PyErr_Occurred();
}

void maker_init(struct maker *maker, PyObject *kind, opkiln_device device)
{
    *maker = (struct maker){ kind, device, OPKILN_STREAM(NULL) };
}

void maker_fini(struct maker *maker)
{
    Py_CLEAR(maker->temporaries);
    if (maker->failure[0] && PyErr_Occurred())
        PyErr_Restore(maker->failure[0], maker->failure[1], maker->failure[2]);
    else
        for (int i = 0; i < 3; i++)
            Py_XDECREF(maker->failure[i]);
}

PyObject *maker_empty(const struct maker *maker, const opkiln_tensor *tensor,
                      struct operand *operand)
{
    AUTO_REF PyObject *gpu = device_to_object(maker->device);
    AUTO_REF PyObject *shape = gpu ? extents_to_tuple(tensor->shape, tensor->rank) : NULL;
    AUTO_REF PyObject *strides = shape ? strides_to_object(tensor) : NULL;
    AUTO_REF PyObject *array =
        strides ? PyObject_CallMethodObjArgs(maker->kind, methods[EMPTY], gpu,
                                             dtype_names[tensor->dtype], shape, strides, NULL)
                : NULL;
    if (array && !operand_from_object(operand, array))
        return PyErr_Format(PyExc_TypeError, "a new %R has no memory to write", Py_TYPE(array));
    return Py_XNewRef(array);
}

static void *new_temporary(struct maker *maker, int64_t size)
{
    struct operand operand;
    opkiln_tensor bytes = OPKILN_TENSOR(OPKILN_UINT8, NULL, 1, &size);
    maker->temporaries = maker->temporaries ?: PyDict_New();
    AUTO_REF PyObject *array = maker->temporaries ? maker_empty(maker, &bytes, &operand) : NULL;
    AUTO_REF PyObject *address = array ? PyLong_FromVoidPtr(operand.tensor.data) : NULL;
    return address && PyDict_SetItem(maker->temporaries, address, array) == 0 ? operand.tensor.data
                                                                              : NULL;
}

/* The library calls this and release() during a run, which has given up the GIL. */
static void *allocate(void *context, size_t size)
{
    struct maker *maker = context;
    PyGILState_STATE state = PyGILState_Ensure();
    void *memory = new_temporary(maker, size ? (int64_t)size : 1);
    if (!memory && !maker->failure[0])
        PyErr_Fetch(&maker->failure[0], &maker->failure[1], &maker->failure[2]);
    PyErr_Clear();
    PyGILState_Release(state);
    return memory;
}

/* What this fails to drop goes when the call ends. */
static void release(void *context, void *memory)
{
    const struct maker *maker = context;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *address = PyLong_FromVoidPtr(memory);
    if (address && maker->temporaries)
        PyDict_DelItem(maker->temporaries, address);
    Py_XDECREF(address);
    PyErr_Clear();
    PyGILState_Release(state);
}

void maker_use_stream(struct maker *maker, void *handle)
{
    maker->stream.handle = handle;
    maker->stream.allocate = allocate;
    maker->stream.release = release;
    maker->stream.context = maker;
}

bool maker_find_stream(const struct maker *maker, void **handle)
{
    AUTO_REF PyObject *gpu = device_to_object(maker->device);
    AUTO_REF PyObject *stream =
        gpu ? PyObject_CallMethodObjArgs(maker->kind, methods[STREAM], gpu, NULL) : NULL;
    return stream && address_from_object(stream, (void *)handle);
}

bool maker_can_shorten(const struct maker *maker)
{
    return PyObject_HasAttr(maker->kind, methods[SHORTEN]);
}

PyObject *maker_shorten(const struct maker *maker, PyObject *array, int64_t count)
{
    AUTO_REF PyObject *n = PyLong_FromLongLong(count);
    return n ? PyObject_CallMethodObjArgs(maker->kind, methods[SHORTEN], array, n, NULL) : NULL;
}

long maker_admit(const struct maker *maker, PyObject *inputs, PyObject *outs)
{
    AUTO_REF PyObject *gpu = device_to_object(maker->device);
    AUTO_REF PyObject *threads =
        gpu ? PyObject_CallMethodObjArgs(maker->kind, methods[ADMIT], gpu, inputs, outs, NULL)
            : NULL;
    return threads ? PyLong_AsLong(threads) : 0;
}

PyObject *maker_begin_span(const struct maker *maker, PyObject *name)
{
    AUTO_REF PyObject *span = PyObject_CallMethodObjArgs(maker->kind, methods[SPAN], name, NULL);
    AUTO_REF PyObject *entered =
        span ? PyObject_CallMethodObjArgs(span, methods[ENTER], NULL) : NULL;
    return entered ? Py_NewRef(span) : NULL;
}

void maker_end_span(PyObject *span)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallMethodObjArgs(span, methods[EXIT], Py_None, Py_None, Py_None, NULL));
    PyErr_Restore(type, error, traceback);
}

bool maker_mark_written(const struct maker *maker, PyObject *outs)
{
    AUTO_REF PyObject *none =
        PyObject_CallMethodObjArgs(maker->kind, methods[MARK_WRITTEN], outs, NULL);
    return none != NULL;
}
