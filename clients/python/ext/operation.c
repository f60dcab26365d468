#include "operation.h"

#include "column.h"
#include "exchange.h"
#include "objects.h"
#include "threads.h"
#include "value.h"
#include "view.h"

#include <stdlib.h>
#include <structmember.h>

PyTypeObject *operation_type;

/* Python 3.11 has vector calls as later versions do, but its stable headers lack these two. */
#define TYPE_HAS_VECTOR_CALL (1UL << 11)
#define VECTOR_CALL_FLAG ((size_t)1 << (8 * sizeof(size_t) - 1))

static vector_call operation_vector_call;

static bool read_names(struct operation *self, PyObject *names)
{
    Py_ssize_t n = PyTuple_Size(names);
    if (n > MAX_INPUTS)
        return PyErr_Format(PyExc_ValueError, "%zd names are more than the limit of %d", n,
                            MAX_INPUTS);
    for (Py_ssize_t i = 0; i < n; i++)
        if (!PyArg_Parse(PyTuple_GetItem(names, i), "s", &self->names[i]))
            return false;
    self->request.expression = self->request.op;
    self->request.op = NULL;
    self->request.names = self->names;
    return n >= 0;
}

static bool read_attr(opkiln_attr *attr, PyObject *pair)
{
    PyObject *value;
    struct operand unused;
    if (!PyArg_Parse(pair, "(sO)", &attr->name, &value))
        return false;
    if (PyUnicode_Check(value)) {
        attr->value.kind = OPKILN_VALUE_STRING;
        return PyArg_Parse(value, "s", &attr->value.as.string);
    }
    return (value_from_object(&attr->value, &unused, value) &&
            attr->value.kind != OPKILN_VALUE_TENSOR && attr->value.kind != OPKILN_VALUE_SET) ||
           PyErr_Format(PyExc_TypeError,
                        "attribute %s must be a number of 64 bits or a str, not %R", attr->name,
                        value);
}

static bool read_attrs(struct operation *self, PyObject *attrs)
{
    Py_ssize_t n = PyTuple_Size(attrs);
    if (n > MAX_ATTRS)
        return PyErr_Format(PyExc_ValueError, "%zd attributes are more than the limit of %d", n,
                            MAX_ATTRS);
    for (Py_ssize_t i = 0; i < n; i++)
        if (!read_attr(&self->attrs[i], PyTuple_GetItem(attrs, i)))
            return false;
    self->request.attrs = self->attrs;
    self->request.n_attrs = (uint32_t)n;
    return true;
}

/* Operation(op or expression, names or None, attrs, rules, served, catalog, backend[, fallback,
 * n_inputs, in place]). Rules of -1 are those of the arrays' framework. */
static PyObject *operation_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    AUTO_REF PyObject *object = PyType_GenericAlloc(type, 0);
    struct operation *self = (struct operation *)object;
    if (!self)
        return NULL;
    opkiln_request *request = &self->request;
    *request = (opkiln_request)OPKILN_REQUEST(NULL, NULL, 0, NULL);
    self->call = operation_vector_call;
    self->arguments = Py_NewRef(args);
    PyObject *names, *attrs;
    int rules, is_served;
    if (!PyArg_ParseTuple(args, "sOO!ipzz|Onp", &request->op, &names, &PyTuple_Type, &attrs, &rules,
                          &is_served, &request->catalog, &request->backend, &self->fallback,
                          &self->n_inputs, &self->is_in_place) ||
        (names != Py_None && !read_names(self, names)) || !read_attrs(self, attrs))
        return NULL;
    self->takes_rules = rules < 0;
    request->rules = self->takes_rules ? OPKILN_RULES_NUMPY : (opkiln_rules)rules;
    request->flags = is_served ? OPKILN_SERVED : 0;
    return Py_NewRef(object);
}

void operation_begin(const struct operation *self, struct call *call)
{
    call_init(call, &self->request);
    call->request.threads = threads_for_call();
}

/* False, with no exception, if an output is not plain. `out` may be NULL, or a tuple. */
static bool read_outs(struct call *call, PyObject *out)
{
    if (!out || !PyTuple_CheckExact(out))
        return !out || call_add_out(call, out);
    for (Py_ssize_t i = 0; i < PyTuple_Size(out); i++)
        if (!call_add_out(call, PyTuple_GetItem(out, i)))
            return false;
    return call->n_named > 0;
}

/* The same for all the operands. */
static bool read_call(struct call *call, const struct operation *self, PyObject *inputs,
                      PyObject *out)
{
    operation_begin(self, call);
    for (Py_ssize_t i = 0, n = PyTuple_Size(inputs); i < n; i++)
        if (!call_add_input(call, PyTuple_GetItem(inputs, i)))
            return false;
    return read_outs(call, out);
}

static PyObject *refuse_call(PyObject *inputs, PyObject *out)
{
    Py_ssize_t n_outs = out && PyTuple_CheckExact(out) ? PyTuple_Size(out) : 1;
    if (n_outs < 1 || n_outs > MAX_OUTPUTS)
        return PyErr_Format(PyExc_ValueError, "out has %zd items; a call has 1 to %d outputs",
                            n_outs, MAX_OUTPUTS);
    if (PyTuple_Size(inputs) > MAX_INPUTS)
        return PyErr_Format(PyExc_ValueError, "%zd inputs are more than the limit of %d",
                            PyTuple_Size(inputs), MAX_INPUTS);
    return PyErr_Format(
        PyExc_TypeError,
        "an operand is not an array of one of the 13 dtypes, or an output is read-only");
}

static bool is_out(PyObject *name)
{
    static PyObject *known; /* names in source are interned, so most often it is this very one */
    if (name == known)
        return true;
    if (!PyUnicode_Check(name) || PyUnicode_CompareWithASCIIString(name, "out") != 0)
        return false;
    if (PyUnicode_CheckExact(name)) {
        Py_XDECREF(known);
        known = Py_NewRef(name);
    }
    return true;
}

static bool has_open_set(const struct operation *self, const struct call *call)
{
    if (!call->open_rules)
        return false;
    bool takes_rules = self->takes_rules && call->exchange;
    return call->open_rules >> (takes_rules ? call->exchange->rules : call->request.rules) & 1;
}

/* Whether Python may still run a refused call, by giving a NumPy scalar another dtype. */
static bool may_be_refitted(const struct operation *self, const struct call *call)
{
    for (size_t i = 0; self->fallback && i < call->request.n_inputs; i++)
        if (call->values[i].kind == OPKILN_VALUE_TENSOR && call->inputs[i].tensor.rank == 0)
            return error_is("InvalidDtype") || error_is("InvalidArgument");
    return false;
}

/* NULL with no exception leaves the call to Python. `out` is as for read_outs(). */
__attribute__((flatten)) static PyObject *
run_plainly(struct operation *self, PyObject *const *inputs, Py_ssize_t n_inputs, PyObject *out)
{
    if ((self->fallback && n_inputs != self->n_inputs) || (self->is_in_place && !n_inputs))
        return NULL;
    struct call call;
    operation_begin(self, &call);
    for (Py_ssize_t i = 0; i < n_inputs; i++)
        if (!call_add_input(&call, inputs[i]))
            return NULL;
    /* In place, None or a tuple is no plain input either. */
    if (!read_outs(&call, self->is_in_place ? inputs[0] : out) || has_open_set(self, &call))
        return NULL;
    PyObject *result =
        call.exchange ? operation_run_exchanged(self, &call, PyTuple_GetItem(self->arguments, 0))
                      : operation_run(self, &call);
    if (!result && PyErr_Occurred() && may_be_refitted(self, &call))
        PyErr_Clear();
    return result;
}

static PyObject *leave_to_python(const struct operation *self, PyObject *inputs, PyObject *keywords)
{
    if (self->fallback)
        return PyObject_Call(self->fallback, inputs, keywords);
    PyObject *out = keywords ? PyDict_GetItemString(keywords, "out") : NULL;
    return refuse_call(inputs, out == Py_None ? NULL : out);
}

static PyObject *operation_vector_call(PyObject *object, PyObject *const *values, size_t n,
                                       PyObject *names)
{
    struct operation *self = (struct operation *)object;
    Py_ssize_t n_inputs = (Py_ssize_t)(n & ~VECTOR_CALL_FLAG), n_names = names ? Py_SIZE(names) : 0;
    if (!n_names || (n_names == 1 && !self->is_in_place && is_out(PyTuple_GetItem(names, 0)))) {
        PyObject *out = n_names && values[n_inputs] != Py_None ? values[n_inputs] : NULL;
        PyObject *result = run_plainly(self, values, n_inputs, out);
        if (result || PyErr_Occurred())
            return result;
    }
    AUTO_REF PyObject *inputs = PyTuple_New(n_inputs);
    AUTO_REF PyObject *keywords = inputs && n_names ? PyDict_New() : NULL;
    if (!inputs || (n_names && !keywords))
        return NULL;
    for (Py_ssize_t i = 0; i < n_inputs; i++)
        PyTuple_SetItem(inputs, i, Py_NewRef(values[i]));
    for (Py_ssize_t i = 0; i < n_names; i++)
        if (PyDict_SetItem(keywords, PyTuple_GetItem(names, i), values[n_inputs + i]) < 0)
            return NULL;
    return leave_to_python(self, inputs, keywords);
}

/* Python comes this way only for `operation.__call__()`, and takes the other from here. */
static PyObject *operation_call(PyObject *self, PyObject *inputs, PyObject *keywords)
{
    return PyObject_Call(self, inputs, keywords);
}

/* The arguments of the methods below: inputs, `out` or None, and threads or 0. */
static bool read_method_call(struct call *call, PyObject *self, PyObject *args, PyObject **inputs)
{
    PyObject *out = Py_None;
    int threads = 0;
    if (!PyArg_ParseTuple(args, "O!|Oi", &PyTuple_Type, inputs, &out, &threads) || !get_client())
        return false;
    if (out == Py_None)
        out = NULL;
    if (!read_call(call, (struct operation *)self, *inputs, out)) {
        refuse_call(*inputs, out);
        return false;
    }
    /* Only a framework that has threads of its own says how many. */
    if (threads) {
        call->request.threads = threads;
        call->request.flags |= OPKILN_NO_SPIN;
    }
    return true;
}

static PyObject *operation_infer_all(PyObject *self, PyObject *args)
{
    struct call call;
    struct results results;
    PyObject *inputs;
    if (!read_method_call(&call, self, args, &inputs) || !call_infer(&call, &results))
        return NULL;
    AUTO_REF PyObject *views = PyTuple_New((Py_ssize_t)results.n);
    for (size_t i = 0; views && i < results.n; i++) {
        const struct operand *result = &results.each[i];
        struct view *view = view_new(Py_None, result->tensor.dtype, result->tensor.rank);
        if (!view)
            return NULL;
        operand_copy(&view->operand, result);
        PyTuple_SetItem(views, (Py_ssize_t)i, (PyObject *)view);
    }
    return Py_XNewRef(views);
}

static PyObject *operation_infer(PyObject *self, PyObject *args)
{
    AUTO_REF PyObject *views = operation_infer_all(self, args);
    if (views && PyTuple_Size(views) > 1)
        return PyErr_Format(PyExc_ValueError, "the call has %zd outputs, and here it can have one",
                            PyTuple_Size(views));
    return views ? Py_NewRef(PyTuple_GetItem(views, 0)) : NULL;
}

static void keep_reply(void *reply, const char *json)
{
    *(char **)reply = strdup(json);
}

static PyObject *operation_program(PyObject *self, PyObject *args)
{
    struct call call;
    PyObject *inputs;
    char *json = NULL;
    if (!read_method_call(&call, self, args, &inputs) ||
        !check_status(
            WITHOUT_GIL(opkiln_program(opened_client(), &call.request, keep_reply, &json))))
        return NULL;
    PyObject *reply = json ? PyBytes_FromString(json) : PyErr_NoMemory();
    free(json);
    return reply;
}

static PyObject *operation_explain(PyObject *self, PyObject *args)
{
    struct call call;
    PyObject *inputs;
    return read_method_call(&call, self, args, &inputs) ? operation_describe(&call, opkiln_explain)
                                                        : NULL;
}

static PyObject *operation_warm(PyObject *self, PyObject *args)
{
    struct call call;
    PyObject *inputs;
    return read_method_call(&call, self, args, &inputs) ? operation_describe(&call, opkiln_warm)
                                                        : NULL;
}

static PyObject *operation_updated_inputs(PyObject *self, PyObject *n_inputs)
{
    opkiln_request request = ((struct operation *)self)->request;
    int32_t places[MAX_OUTPUTS];
    size_t n_outs;
    request.n_inputs = PyLong_AsSize_t(n_inputs);
    opkiln_client *client = PyErr_Occurred() ? NULL : get_client();
    if (!client ||
        !check_status(WITHOUT_GIL(opkiln_updated_inputs(client, &request, places, &n_outs))))
        return NULL;
    AUTO_REF PyObject *tuple = PyTuple_New((Py_ssize_t)n_outs);
    for (size_t i = 0; tuple && i < n_outs; i++) /* small integers are never allocated */
        PyTuple_SetItem(tuple, (Py_ssize_t)i, PyLong_FromLong(places[i]));
    return Py_XNewRef(tuple);
}

static PyObject *operation_fill(PyObject *self, PyObject *args)
{
    struct call call;
    PyObject *inputs;
    if (!read_method_call(&call, self, args, &inputs))
        return NULL;
    if (!call.given || call.given != all_outputs(call.n_named))
        return PyErr_Format(PyExc_TypeError, "fill() needs every output");
    return operation_try((struct operation *)self, &call) ? PyLong_FromLongLong(call.counts[0])
                                                          : NULL;
}

/* run_on(inputs, out or None, kind, gpu, stream). With None for a stream, it is the default one,
 * and temporaries are the library's. */
static PyObject *operation_run_on(PyObject *self, PyObject *args)
{
    struct call call;
    PyObject *inputs, *out, *kind, *stream;
    opkiln_device device;
    void *handle = NULL;
    if (!PyArg_ParseTuple(args, "O!OOO&O", &PyTuple_Type, &inputs, &out, &kind, device_from_object,
                          &device, &stream) ||
        (stream != Py_None && !address_from_object(stream, (void *)&handle)))
        return NULL;
    if (out == Py_None)
        out = NULL;
    if (!read_call(&call, (struct operation *)self, inputs, out))
        return refuse_call(inputs, out);
    call_use_kind(&call, kind, device);
    if (stream != Py_None)
        maker_use_stream(&call.maker, handle);
    return operation_run((struct operation *)self, &call);
}

/* launch(inputs, outs, threads), for tensors that the caller has checked. */
static PyObject *operation_launch(PyObject *self, PyObject *const *args, Py_ssize_t n_args)
{
    if (n_args != 3 || !PyTuple_CheckExact(args[0]))
        return PyErr_Format(PyExc_TypeError, "launch() takes inputs, outputs and threads");
    struct call call;
    long threads = PyLong_AsLong(args[2]);
    if (threads > 0 && read_call(&call, (struct operation *)self, args[0], args[1]) &&
        call_take_kind(&call) && call_take_resources(&call, threads))
        return operation_run((struct operation *)self, &call);
    return PyErr_Occurred() ? NULL : refuse_call(args[0], args[1]);
}

/* With this, help() and inspect take it for a function. It does not bind, as a built-in does not.
 */
static PyObject *operation_get(PyObject *self, PyObject *Py_UNUSED(instance),
                               PyObject *Py_UNUSED(type))
{
    return Py_NewRef(self);
}

/* A function is pickled by its name. */
static PyObject *operation_reduce(PyObject *self, PyObject *Py_UNUSED(none))
{
    return PyObject_GetAttrString(self, "__qualname__");
}

static PyObject *operation_repr(PyObject *object)
{
    const struct operation *self = (struct operation *)object;
    return self->fallback ? PyObject_Repr(self->fallback)
                          : PyUnicode_FromFormat("<operation %R>", self->arguments);
}

static void operation_dealloc(PyObject *object)
{
    struct operation *self = (struct operation *)object;
    opkiln_plan_free(self->last.plan);
    Py_XDECREF(self->arguments);
    Py_XDECREF(self->dict);
    free_instance(object);
}

static PyMethodDef methods[] = {
    { "infer", operation_infer, METH_VARARGS, "A view, with no data, that describes the result." },
    { "infer_all", operation_infer_all, METH_VARARGS, "Such a view for each output, in a tuple." },
    { "program", operation_program, METH_VARARGS, "The program that it runs, as JSON." },
    { "explain", operation_explain, METH_VARARGS, "The replies of Explain, as JSON." },
    { "warm", operation_warm, METH_VARARGS, "The replies of Warm, as JSON." },
    { "updated_inputs", operation_updated_inputs, METH_O,
      "For each output of a call with so many inputs: the input that it updates, or -1." },
    { "fill", operation_fill, METH_VARARGS, "Runs into `out`. Returns the first count." },
    { "run_on", operation_run_on, METH_VARARGS, "Runs on a GPU, with results from a kind." },
    { "run_columns", column_run, METH_VARARGS, "Runs with nulls, and returns columns." },
    { "filter_columns", column_filter, METH_VARARGS, "Keeps the rows where it is true." },
    { "launch", (PyCFunction)(void (*)(void))operation_launch, METH_FASTCALL,
      "Runs on a framework's arrays, and asks their kind nothing." },
    { "__reduce__", operation_reduce, METH_NOARGS, NULL },
    { NULL },
};

static PyMemberDef members[] = {
    { "__dictoffset__", T_PYSSIZET, offsetof(struct operation, dict), READONLY },
    { "__vectorcalloffset__", T_PYSSIZET, offsetof(struct operation, call), READONLY },
    { "room", T_LONGLONG, offsetof(struct operation, rooms), READONLY },
    { NULL },
};

static PyGetSetDef properties[] = {
    { "__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict },
    { NULL },
};

static PyType_Slot slots[] = {
    { Py_tp_new, operation_new },
    { Py_tp_call, operation_call },
    { Py_tp_descr_get, operation_get },
    { Py_tp_repr, operation_repr },
    { Py_tp_dealloc, operation_dealloc },
    { Py_tp_methods, methods },
    { Py_tp_members, members },
    { Py_tp_getset, properties },
    { 0 },
};

PyType_Spec operation_spec = { "opkiln._core.Operation", sizeof(struct operation), 0,
                               Py_TPFLAGS_DEFAULT | TYPE_HAS_VECTOR_CALL, slots };
