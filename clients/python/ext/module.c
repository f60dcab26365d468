/* The module, its client and its errors. */
#define IMPORTS_NUMPY
#include "core.h"

#include "column.h"
#include "device.h"
#include "exchange.h"
#include "guard.h"
#include "jitted.h"
#include "operation.h"
#include "pattern.h"
#include "set.h"
#include "shared.h"
#include "threads.h"
#include "view.h"

static opkiln_client *client;

opkiln_client *opened_client(void)
{
    return client;
}

opkiln_client *get_client(void)
{
    return client || check_status(opkiln_open(NULL, &client)) ? client : NULL;
}

bool check_status(opkiln_status status)
{
    if (status == OPKILN_OK)
        return true;
    if (status == OPKILN_INTERRUPTED && PyErr_Occurred())
        return false;
    /* First, since any Python code may end in a failure of its own. */
    const char *text = opkiln_last_error();
    AUTO_REF PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    AUTO_REF PyObject *errors = message ? PyImport_ImportModule("opkiln.errors") : NULL;
    AUTO_REF PyObject *error = errors ? PyObject_CallMethod(errors, "_from_status", "sO",
                                                            opkiln_status_name(status), message)
                                      : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return false;
}

bool error_is(const char *name)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    AUTO_REF PyObject *errors = PyImport_ImportModule("opkiln.errors");
    AUTO_REF PyObject *wanted = errors ? PyObject_GetAttrString(errors, name) : NULL;
    PyErr_Restore(type, value, traceback);
    return wanted && PyErr_ExceptionMatches(wanted);
}

void free_instance(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

PyObject *extents_to_tuple(const int64_t *extents, int64_t rank)
{
    AUTO_REF PyObject *tuple = PyTuple_New(rank);
    for (int64_t axis = 0; tuple && axis < rank; axis++) {
        PyObject *extent = PyLong_FromLongLong(extents[axis]);
        if (!extent || PyTuple_SetItem(tuple, axis, extent) < 0)
            return NULL;
    }
    return Py_XNewRef(tuple);
}

static void add_name(void *names, const char *name)
{
    AUTO_REF PyObject *text = PyErr_Occurred() ? NULL : PyUnicode_FromString(name);
    if (text)
        PyList_Append(names, text);
}

static PyObject *expression_names(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *expression;
    AUTO_REF PyObject *names = PyList_New(0);
    if (!names || !PyArg_ParseTuple(args, "s", &expression) ||
        !check_status(opkiln_expression_names(expression, add_name, names)) || PyErr_Occurred())
        return NULL;
    return PyList_AsTuple(names);
}

static PyObject *parse_scalar(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *text;
    opkiln_value value;
    if (!PyArg_ParseTuple(args, "s", &text) || !check_status(opkiln_parse_scalar(text, &value)))
        return NULL;
    return value.kind == OPKILN_VALUE_BOOL   ? PyBool_FromLong(value.as.i)
           : value.kind == OPKILN_VALUE_INT  ? PyLong_FromLongLong(value.as.i)
           : value.kind == OPKILN_VALUE_UINT ? PyLong_FromUnsignedLongLong(value.as.u)
                                             : PyFloat_FromDouble(value.as.f);
}

static PyMethodDef functions[] = {
    { "call", registry_call, METH_VARARGS, "The replies to a method of io.opkiln, as JSON." },
    { "parse_description", registry_parse_description, METH_VARARGS },
    { "import_ops", registry_import, METH_VARARGS, "The replies to an import, as JSON." },
    { "transfer", registry_transfer, METH_VARARGS, "The reply to a backup or a restore." },
    { "expression_names", expression_names, METH_VARARGS, "The inputs of an expression." },
    { "parse_scalar", parse_scalar, METH_VARARGS, "The number or bool that a text spells." },
    { "set_threads", threads_set, METH_VARARGS, "Sets the most threads for a run." },
    { "get_threads", threads_get, METH_NOARGS, "The most threads for a run." },
    { "borrow_threads", threads_borrow, METH_O, "Lets runs use PyTorch's threads." },
    { "view_dlpack", view_from_dlpack, METH_O, "A view of what a DLPack capsule holds." },
    { "shared_empty", shared_empty, METH_VARARGS, "An array that the daemon can map." },
    { "guards_hold", jitted_guards_hold, METH_O, "Whether what a trace read is unchanged." },
    { "variant_serves", jitted_variant_serves, METH_VARARGS, "Whether a trace fits a call." },
    { "may_overlap", jitted_may_overlap, METH_VARARGS, "Whether two arrays' addresses meet." },
    { "exchange_add", exchange_add, METH_VARARGS, "Lets the extension read a class's arrays." },
    { "exchange_stream", exchange_get_stream, METH_VARARGS, "Their framework's current stream." },
    { "exchange_empty", exchange_empty, METH_VARARGS, "A new array from its allocator." },
    { "device_alloc", device_alloc, METH_VARARGS, "The address of new memory on a GPU." },
    { "device_free", device_free, METH_VARARGS, "Frees such memory." },
    { "device_finish", device_finish, METH_O, "Waits for all the work of a GPU." },
    { "stream_finish", device_finish_stream, METH_VARARGS, "Waits for the work on a stream." },
    { NULL },
};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

/* Python's own macro leaves the visibility to the compiler's default. */
__attribute__((visibility("default"))) PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "opkiln._core", NULL, -1, functions };
    if (_import_array() < 0 || !makers_init() || !threads_init())
        return NULL;
    opkiln_set_interrupt(gil_run_handlers);
    AUTO_REF PyObject *module = PyModule_Create(&definition);
    static PyTypeObject *jitted_type;
    guard_missing = PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type);
    bool ok = module && add_type(module, &operation_spec, &operation_type) &&
              add_type(module, &view_spec, &view_type) && add_type(module, &set_spec, &set_type) &&
              add_type(module, &jitted_spec, &jitted_type) &&
              add_type(module, &column_spec, &column_type) &&
              PyModule_AddObjectRef(module, "MISSING", guard_missing) == 0 &&
              PyModule_AddIntMacro(module, MAX_LEAVES) == 0 &&
              PyModule_AddIntMacro(module, MAX_SYMBOLS) == 0 &&
              PyModule_AddStringConstant(module, "version", opkiln_version()) == 0;
    return ok ? Py_NewRef(module) : NULL;
}
